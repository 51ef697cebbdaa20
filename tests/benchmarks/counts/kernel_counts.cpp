// Counts what the kernels of the GPU's suites ask of an H100, from their machine code. It needs no GPU.
//
//     kernel_counts                  each op under the cost model's choice: what counts.tsv records
//     kernel_counts --against FILE   only the figures that have grown by over 5% since such a record; exits 1
//     then kernel_counts --each-kind TEXT each kind of schedule, of the ops whose line has TEXT

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "gen/run/compilers.h"
#include "tests/benchmarks/counts/counts.h"

namespace kprof::gen {
namespace {

constexpr double tolerance = 1.05;
constexpr int skipped = 77;

std::string compiler() { return fmt::format("NVRTC {}.{}", nvrtc_version().major, nvrtc_version().minor); }

/// Schedules that differ only in these have the same code, but for constants.
Schedule kind_of(Schedule schedule) {
  schedule.stages = schedule.order = 0;
  for (int* parts : {&schedule.split, &schedule.stream_k}) *parts = std::min(*parts, 1);
  return schedule;
}

void print(std::string_view text, bool is_each_kind) {
  const Target target = parse_target("sm_90a");
  bool has_heading = false;
  for (const auto& [name, program] : programs_of_suites()) {
    std::set<std::string> kinds;
    for (const Candidate& candidate : contains(name, text) ? list_schedules(program, target) : Candidates()) {
      if (candidate.is_last_resort || !kinds.insert(to_text(kind_of(candidate.schedule))).second) continue;
      const auto figures = KernelCounts(generate(program, target, candidate.schedule)).figures();
      if (!std::exchange(has_heading, true))
        fmt::print("op\tschedule, by {}\t{}\n", compiler(), fmt::join(std::views::keys(figures), "\t"));
      fmt::print("{}\t{}\t{}\n", name, to_text(candidate.schedule),
                 fmt::join(std::views::values(figures), "\t"));
      std::fflush(stdout);
      if (!is_each_kind) break;
    }
  }
}

int compare(const std::string& record) {
  const auto lines = split(record, '\n');
  if (!contains(lines.at(0), compiler() + "\t")) {
    fmt::print("The record is not of {}.\n", compiler());
    return skipped;
  }
  const Target target = parse_target("sm_90a");
  int status = 0;
  for (const auto& [name, program] : programs_of_suites()) {
    const auto line =
        std::ranges::find(lines, name, [](std::string_view each) { return each.substr(0, each.find('\t')); });
    if (line == lines.end()) throw Error("the record lacks {}", name);
    const auto cells = split(*line, '\t');
    std::size_t column = 2;
    const Kernel kernel = generate(program, target, list_schedules(program, target)[0].schedule);
    for (const auto& [figure, now] : KernelCounts(kernel).figures()) {
      const double before = parse_number<double>(cells.at(column++)).value_or(0);
      if (static_cast<double>(now) <= tolerance * before) continue;
      fmt::print("{}: {} was {}, and is {}\n", name, figure, before, now);
      status = 1;
    }
  }
  return status;
}

}  // namespace
}  // namespace kprof::gen

int main(int count, char** words) try {
  const std::string_view option = count > 1 ? words[1] : "";
  if (count == 3 && option == "--against") return kprof::gen::compare(kprof::read_text_file(words[2]));
  if (count != 1 && (count != 3 || option != "--each-kind"))
    throw kprof::Error("usage: kernel_counts [--against FILE | --each-kind TEXT]");
  kprof::gen::print(count == 3 ? words[2] : "", count == 3);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
