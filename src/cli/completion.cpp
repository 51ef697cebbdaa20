#include <CLI/CLI.hpp>

#include <iostream>
#include <map>

#include "cli/commands.h"

namespace kprof {
namespace {

const std::map<std::string, const char*> scripts{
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

void print_script(const std::string& shell) {
  const auto script = scripts.find(shell);
  if (script == scripts.end())
    throw UsageError("there is no completion for {}; give bash, zsh or fish", shell);
  std::cout << script->second;
}

}  // namespace

void add_completion_command(CLI::App& app) {
  app.add_subcommand("completion", "Print the script that lets a shell complete kprof's command lines")
      ->add_option_function<std::string>("SHELL", print_script, "bash, zsh or fish")
      ->required()
      ->type_name("");
}

}  // namespace kprof
