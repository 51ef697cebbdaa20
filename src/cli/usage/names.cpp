#include "cli/usage/names.h"

#include <map>

#include "core/error.h"
#include "core/lists.h"

namespace kprof::usage {
namespace {

/// CLI11's options have no room for data of ours.
std::map<const CLI::Option*, std::function<Names()>> offers;

}  // namespace

std::string one_of(const Names& names) { return listed(transformed(names, &Name::text), "or"); }

std::string help_lines(const Names& names, int width) {
  std::string lines;
  for (const auto& [text, help] : names) lines += fmt::format("  {:<{}}{}\n", text, width, help);
  return lines;
}

CLI::Option* offer(CLI::Option* option, std::function<Names()> names) {
  offers[option] = std::move(names);
  return option;
}

Names names_offered_by(const CLI::Option& option) try {
  return offers.contains(&option) ? offers.at(&option)() : Names();
} catch (const UsageError&) {
  return {};  // they depend on another word, which is wrong
}

std::string last_value(const CLI::Option& option, const std::string& otherwise) {
  return option.results().empty() ? otherwise : option.results().back();
}

Names command_names(const CLI::App& command) {
  return transformed(command.get_subcommands({}),
                     [](const CLI::App* inner) { return Name{inner->get_name(), inner->get_description()}; });
}

Names option_names(const CLI::App& command) {
  Names names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && !option->get_group().empty())
      names.push_back({option->get_name(), option->get_description()});
  }
  return names;
}

CLI::App& innermost(CLI::App& app) {
  return app.get_subcommands().empty() ? app : innermost(*app.get_subcommands().front());
}

std::string path_of(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return parent ? path_of(*parent) + " " + command.get_name() : command.get_name();
}

}  // namespace kprof::usage
