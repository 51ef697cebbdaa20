#include "cli/usage/grammar.h"

#include <CLI/CLI.hpp>

namespace kprof::usage {
namespace {

Argument argument_of(const CLI::Option& option) {
  Argument argument{.help = option.get_description(),
                    .value_name = option.get_type_name(),
                    .takes_value = option.get_items_expected_max() > 0,
                    .takes_many = option.get_allow_extra_args(),
                    .is_hidden = option.get_group().empty()};
  for (const std::string& name : option.get_lnames()) argument.flags.push_back("--" + name);
  for (const std::string& name : option.get_snames()) argument.flags.push_back("-" + name);
  argument.name = argument.flags.empty() ? option.get_name() : argument.flags.front();
  return argument;
}

}  // namespace

Grammar grammar_of(const CLI::App& command) {
  Grammar grammar{.name = command.get_name(),
                  .path = path_of(command),
                  .help = command.get_description(),
                  .ends_in_program = command.get_positionals_at_end()};
  for (const CLI::Option* option : command.get_options())
    (option->get_positional() ? grammar.positionals : grammar.options).push_back(argument_of(*option));
  for (const CLI::App* inner : command.get_subcommands({})) grammar.commands.push_back(grammar_of(*inner));
  return grammar;
}

std::string path_of(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return parent ? path_of(*parent) + " " + command.get_name() : command.get_name();
}

}  // namespace kprof::usage
