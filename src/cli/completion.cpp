#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "reports/tables/schema.h"

namespace kprof {
namespace {

struct Shell {
  std::string_view name;
  const char* script;
};

constexpr const char* bash =
#include "usage/shells/kprof.bash.inc"
    ;
constexpr const char* fish =
#include "usage/shells/kprof.fish.inc"
    ;
constexpr const char* zsh =
#include "usage/shells/kprof.zsh.inc"
    ;
constexpr auto shells = std::to_array<Shell>({{"bash", bash}, {"fish", fish}, {"zsh", zsh}});

}  // namespace

void add_completion_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("completion", "Print the script that lets a shell complete kprof's command lines");
  const auto names = [] { return usage::names_of(shells); };
  const auto shell = std::make_shared<std::string>();
  add_option(*command, "SHELL", *shell, usage::one_of(names()), names)->required();
  command->callback([shell] { std::cout << find_named(shells, *shell, "shell", "completion").script; });
}

}  // namespace kprof
