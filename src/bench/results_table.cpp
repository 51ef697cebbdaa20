#include "bench/results_table.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace kprof::bench {
namespace {

struct Row {
  const Result& result;
  const RaceResult& race;
  const gen::DeviceFacts& device;
  std::string_view target;
};

Cell text(std::string_view value) { return value.empty() ? Cell() : value; }
Cell whole(double value) { return value > 0 ? Cell(Total{std::llround(value)}) : Cell(); }
Cell real(double value) { return value > 0 ? Cell(value) : Cell(); }
Cell rate(double amount, double ns) { return ns > 0 ? real(amount / ns) : Cell(); }

std::string before_comma(std::string_view name) { return std::string(name.substr(0, name.find(','))); }

struct Column {
  Heading heading;
  Cell (*cell)(const Row&);
};

// clang-format off
const auto columns = std::to_array<Column>({
    {{"op", "Op", Unit::text, "The op"}, [](const Row& r) { return text(r.result.op); }},
    {{"params", "Params", Unit::text, "Its parameters, as they were run"}, [](const Row& r) { return text(r.result.params); }},
    {{"target", "Target", Unit::text, "What the kernel was generated for"}, [](const Row& r) { return text(r.target); }},
    {{"generated_ns", "Generated", Unit::duration, "The median time of one run"}, [](const Row& r) { return whole(r.race.generated_ns); }},
    {{"vendor", "Against", Unit::text, "The library and its best variant, or a copy of the same bytes", before_comma},
     [](const Row& r) { return text(r.race.vendor); }},
    {{"vendor_ns", "Vendor", Unit::duration, "The median time of that"}, [](const Row& r) { return whole(r.race.vendor_ns); }},
    {{"speedup", "Speedup", Unit::rate, "The median of the vendor's time over the generated one, in paired batches"},
     [](const Row& r) { return real(r.race.speedup.median); }},
    {{"speedup_low", "Low", Unit::rate, "The ends of its 95% interval"}, [](const Row& r) { return real(r.race.speedup.low); }},
    {{"speedup_high", "High", Unit::rate, "The other end"}, [](const Row& r) { return real(r.race.speedup.high); }},
    {{"max_error", "Error", Unit::rate, "The generated kernel's largest distance from f64 on random data"},
     [](const Row& r) { return r.result.is_verified() || r.race.max_error > 0 ? Cell(r.race.max_error) : Cell(); }},
    {{"verified", "Verified", Unit::text, "yes if a kernel was generated and both sides are right, and else no"},
     [](const Row& r) { return text(r.result.is_verified() ? "yes" : "no"); }},
    {{"tflops", "TFLOP/s", Unit::rate, "Of the generated kernel"},
     [](const Row& r) { return rate(r.result.effort.flops / 1e3, r.race.generated_ns); }},
    {{"gbytes_per_s", "GB/s", Unit::rate, "The least bytes that it must move, over its time"},
     [](const Row& r) { return rate(r.result.effort.bytes, r.race.generated_ns); }},
    {{"vendor_first_ns", "First choice", Unit::duration, "The time of the library's own first choice"},
     [](const Row& r) { return whole(r.race.vendor_first_ns); }},
    {{"calls", "Calls", Unit::count, "In the trace"}, [](const Row& r) { return whole(static_cast<double>(r.result.calls)); }},
    {{"traced_ns", "Traced", Unit::duration, "The mean time of one of those"}, [](const Row& r) { return whole(r.result.traced_ns); }},
    {{"saving_ns", "Saves a step", Unit::duration, "Projected, and only on the traced device; it is negative for a loss"},
     [](const Row& r) { return r.result.saving_ns ? Cell(Total{std::llround(*r.result.saving_ns)}) : Cell(); }},
    {{"device", "Device", Unit::text, "What ran it"}, [](const Row& r) { return text(r.device.name); }},
    {{"threads", "Threads", Unit::count, "On a CPU"},
     [](const Row& r) { return whole(r.device.target.is_gpu() ? 0 : r.device.target.processors); }},
    {{"schedule", "Schedule", Unit::text, "The winner, as --schedule takes it"}, [](const Row& r) { return text(r.result.schedule); }},
    {{"candidates", "Tried", Unit::count, "The schedules tried in this run"}, [](const Row& r) { return Cell(Total{r.result.candidates}); }},
    {{"dropped", "Dropped", Unit::count, "Those that did not compile, crashed, hung or were wrong"},
     [](const Row& r) { return Cell(Total{r.result.dropped}); }},
    {{"note", "Note", Unit::text, "Why a figure is missing, or how the run differs from what was asked"},
     [](const Row& r) { return text(r.race.note); }},
});
// clang-format on

}  // namespace

std::vector<const Heading*> all_headings() {
  std::vector<const Heading*> headings(columns.size());
  std::ranges::transform(columns, headings.begin(), [](const Column& column) { return &column.heading; });
  return headings;
}

std::vector<const Heading*> find_headings(std::string_view names) {
  if (names == "all") return all_headings();
  std::vector<const Heading*> headings;
  for (const std::string_view name : split(names, ',')) {
    const auto* column =
        std::ranges::find(columns, trim(name), [](const Column& each) { return each.heading.name; });
    if (column == columns.end()) {
      std::string valid;
      for (const Column& each : columns) valid += fmt::format("{}, ", each.heading.name);
      throw UsageError("there is no column {}; give some of {}or all", name, valid);
    }
    headings.push_back(&column->heading);
  }
  return headings;
}

std::string_view main_columns(bool is_from_trace) {
  return is_from_trace ? "op,params,calls,traced_ns,vendor_ns,generated_ns,speedup,speedup_low,speedup_high,"
                         "verified,saving_ns"
                       : "op,params,generated_ns,vendor_ns,speedup,speedup_low,speedup_high,verified,tflops,"
                         "gbytes_per_s";
}

Table table_of(const std::vector<Result>& results, const gen::DeviceFacts& device,
               const std::vector<const Heading*>& headings) {
  const auto target = std::make_shared<std::string>(device.target.name());
  return {"bench", headings, results.size(),
          [&results, &device, headings, target](std::size_t row, std::size_t column) {
            const auto* found = std::ranges::find(columns, headings[column],
                                                  [](const Column& each) { return &each.heading; });
            return found->cell({results[row], results[row].race, device, *target});
          }};
}

}  // namespace kprof::bench
