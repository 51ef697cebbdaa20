// Counts what kernels ask of an H100, from their machine code. It needs no GPU.
//
//     kernel_counts                  each op of the GPU's suites, under the cost model's choice
//     kernel_counts --against FILE   what has grown by over 5% since such a record; it then exits 1
//     kernel_counts OP PARAMS        each kind of schedule of one op

#include <fmt/ranges.h>

#include <ranges>

#include "bench/suites.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "gen/run/compilers.h"
#include "tests/benchmarks/counts/counts.h"
#include "tests/gen/schedule_kinds.h"

namespace kprof::gen {
namespace {

constexpr double tolerance = 1.05;
constexpr int skipped = 77;
constexpr std::string_view target = "sm_90a";

std::string compiler() { return fmt::format("NVRTC {}.{}", nvrtc_version().major, nvrtc_version().minor); }

std::string line_of(const Program& program) { return program.name + " " + program.params; }

Schedule first_choice(const Program& program) {
  return list_schedules(program, parse_target(target))[0].schedule;
}

std::vector<Program> programs_of_suites() {
  std::vector<Program> programs;
  for (const bench::Suite& suite : bench::all_suites())
    append(programs, transformed(bench::jobs_of_suite(suite.name, true, {}), &bench::Job::program));
  return programs;
}

KernelCounts counts_of(const Program& program, const Schedule& schedule) {
  return KernelCounts(generate(program, parse_target(target), schedule));
}

void print_row(const Program& program, const Schedule& schedule, bool is_first) {
  const auto figures = counts_of(program, schedule).figures();
  if (is_first)
    fmt::print("op\tschedule, by {}\t{}\n", compiler(), fmt::join(std::views::keys(figures), "\t"));
  fmt::print("{}\t{}\t{}\n", line_of(program), to_text(schedule),
             fmt::join(std::views::values(figures), "\t"));
  std::fflush(stdout);
}

void print_suites() {
  for (bool is_first = true; const Program& program : programs_of_suites())
    print_row(program, first_choice(program), std::exchange(is_first, false));
}

void print_each_kind(const Program& program) {
  const Candidates kinds = one_of_each_kind(list_schedules(program, parse_target(target)));
  for (const Candidate& each : kinds) print_row(program, each.schedule, &each == kinds.data());
}

int compare(const std::string& record) {
  const auto lines = split(record, '\n');
  if (!contains(lines.at(0), compiler() + "\t")) {
    fmt::print("The record is not of {}.\n", compiler());
    return skipped;
  }
  int status = 0;
  for (const Program& program : programs_of_suites()) {
    const std::string name = line_of(program);
    const auto line =
        std::ranges::find(lines, name, [](std::string_view each) { return each.substr(0, each.find('\t')); });
    if (line == lines.end()) throw Error("the record lacks {}", name);
    const auto cells = split(*line, '\t');
    std::size_t column = 2;
    for (const auto& [figure, now] : counts_of(program, first_choice(program)).figures()) {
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
  using namespace kprof::gen;
  if (count != 1 && count != 3) throw kprof::Error("usage: kernel_counts [--against FILE | OP PARAMS]");
  if (count == 3 && words[1] == std::string_view("--against"))
    return compare(kprof::read_text_file(words[2]));
  count == 1 ? print_suites() : print_each_kind(instantiate(find_op(words[1]), parse_assignments(words[2])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
