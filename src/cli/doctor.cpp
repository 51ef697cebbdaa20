#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <iostream>

#include "cli/commands.h"
#include "cli/doctor_checks.h"
#include "core/text.h"

namespace kprof {
namespace {

void print(std::string_view heading, const Diagnosis& diagnosis) {
  std::cout << heading << '\n';
  for (const auto& [subject, state, remedy] : diagnosis.findings) {
    std::cout << fmt::format("{:<4}{:<10}{}\n", remedy.empty() ? "ok" : "no", subject, printable(state));
    if (!remedy.empty()) std::cout << fmt::format("{:<14}{}\n", "", printable(remedy));
  }
  std::cout << diagnosis.verdict << '\n' << std::flush;
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  const auto python = std::make_shared<std::string>("python3");
  CLI::App* command =
      app.add_subcommand("doctor", "Tell what is installed, what will work, and how to mend the rest");
  command->add_option("--python", *python, "The interpreter that you train with (default: python3)")
      ->type_name("PROGRAM");
  command->footer("It records one small op, which also builds the PyTorch shim ahead of time.");
  command->callback([python] {
    print("For record:", diagnose_recording(*python));
    print("\nFor gen, eval and bench:", diagnose_generator());
  });
}

}  // namespace kprof
