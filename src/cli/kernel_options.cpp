#include "cli/kernel_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

#include "core/text.h"
#include "gen/ops/library.h"

namespace kprof {
namespace {

/// A user's op is not read, since its file may be a terminal or a pipe.
usage::Names parameters_of(const std::string& op) {
  if (std::ranges::count(gen::op_names(), op) == 0) return {};
  return usage::names_of(gen::parameter_names(gen::find_op(op)), "=");
}

}  // namespace

void KernelOptions::add_options(CLI::App& command, bool needs_op) {
  CLI::Option* op_option = add_option(command, "OP", op, "A built-in op, or a file in the op language",
                                      [] { return usage::names_of(gen::op_names()); });
  op_option->required(needs_op);
  add_option(command, "PARAMS", assignments, "NAME=VALUE, or several joined by commas, as in a report",
             [op_option] { return parameters_of(usage::last_value(*op_option)); });
  add_option(command, "--target T", target,
             "cpu (the default), gpu for the one at hand, or sm_75, sm_80, sm_90a...",
             [] { return usage::names_of(gen::target_names()); });
  add_option(command, "--threads N", threads, "For a CPU target (default: all)")
      ->check(CLI::Range(1, 4096).description(""));
  add_option(command, "--schedule NAME=VALUE,...", schedule,
             "Only schedules with these values: tile_m=128,stages=4",
             [] { return usage::names_of(gen::schedule_fields(), "="); });
}

gen::Assignments KernelOptions::arguments() const {
  return gen::parse_assignments(fmt::to_string(fmt::join(assignments, " ")));
}

gen::Kernel KernelOptions::generate(const gen::Program& program, const gen::Target& chosen,
                                    const std::string& device) const {
  const gen::Candidates candidates = matching_schedules(list_schedules(program, chosen), schedule);
  // A schedule's text leaves out its zeros, so a whole one can match others too.
  for (const gen::Candidate& each : candidates) {
    if (!schedule.empty() && to_text(each.schedule) == schedule)
      return gen::generate(program, chosen, each.schedule);
  }
  bench::TuningTable table = open_tuning_table();
  const auto tuned =
      schedule.empty() ? table.find({program, chosen, device}, candidates, true) : std::nullopt;
  return gen::generate(program, chosen, candidates[tuned ? tuned->candidate : 0].schedule);
}

bench::TuningTable open_tuning_table() {
  return bench::TuningTable(
      [](const std::string& message) { std::cerr << "kprof: warning: " << printable(message) << '\n'; });
}

std::string kernel_reference() {
  std::string text = "Ops and their parameters (kprof gen OP --emit op shows what they mean):\n";
  for (const gen::Source& op : gen::built_in_ops())
    text += fmt::format("  {:<18}{}\n", op.name, fmt::join(gen::parameter_names(op), ", "));
  return text + "\nA schedule:\n" + usage::help_lines(usage::names_of(gen::schedule_fields()), 18);
}

}  // namespace kprof
