#include <CLI/CLI.hpp>

#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "cli/usage/names.h"
#include "reports/tables/schema.h"

namespace kprof {
namespace {

struct Shell {
  std::string_view name;
  const char* script;
};

const std::vector<Shell> shells{
    {
        "bash",
#include "usage/shells/kprof.bash.inc"
    },
    {
        "fish",
#include "usage/shells/kprof.fish.inc"
    },
    {
        "zsh",
#include "usage/shells/kprof.zsh.inc"
    },
};

}  // namespace

void add_completion_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("completion", "Print the script that lets a shell complete kprof's command lines");
  const auto names = [] { return usage::names_of(shells); };
  const auto shell = std::make_shared<std::string>();
  usage::offer(command->add_option("SHELL", *shell, usage::one_of(names())), names)
      ->required()
      ->type_name("");
  command->callback([shell] { std::cout << find_named(shells, *shell, "shell", "completion").script; });
}

}  // namespace kprof
