#pragma once

#include <string>
#include <vector>

#include "bench/tuning_table.h"
#include "cli/commands.h"
#include "gen/kernel.h"
#include "gen/syntax/parameters.h"

namespace kprof {

/// What `gen`, `eval` and `bench` share on their command lines.
struct KernelOptions {
  std::string op;
  std::vector<std::string> assignments;
  std::string target = "cpu";
  int threads = 0;
  std::string schedule;

  void add_options(CLI::App& command, bool needs_op);

  gen::Assignments arguments() const;

  /// With the schedule that was tuned on this device or on another of its target, or else the model's first.
  gen::Kernel generate(const gen::Program& program, const gen::Target& chosen,
                       const std::string& device) const;
};

/// It warns on standard error.
bench::TuningTable open_tuning_table();

/// The built-in ops with their parameters, and the fields of a schedule.
std::string kernel_reference();

}  // namespace kprof
