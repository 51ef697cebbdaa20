#include "bench/results_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/lists.h"
#include "core/units.h"

namespace kprof::bench {
namespace {

struct Row {
  const Result& result;
  const RaceResult& race;
  const gen::DeviceFacts& device;
  std::string target;
};

Cell whole(double value) { return value > 0 ? Cell(Total{std::llround(value)}) : Cell(); }
Cell real(double value) { return value > 0 ? Cell(value) : Cell(); }
Cell rate(double amount, double ns) { return ns > 0 ? real(amount / ns) : Cell(); }

std::string before_comma(std::string_view name) { return std::string(name.substr(0, name.find(','))); }

// clang-format off
const SchemaOf<Row> schema("bench", {
    {{"op", "Op", Unit::text, "The op"}, [](const Row& r) { return Cell(r.result.op); }},
    {{"params", "Params", Unit::text, "Its parameters, as they were run"}, [](const Row& r) { return Cell(r.result.params); }},
    {{"target", "Target", Unit::text, "What the kernel was generated for"}, [](const Row& r) { return Cell(r.target); }},
    {{"generated_ns", "Generated", Unit::duration, "The median time of one run"}, [](const Row& r) { return whole(r.race.generated_ns); }},
    {{"vendor", "Against", Unit::text, "The library or PyTorch, with its best variant; or a copy, or dense products", before_comma},
     [](const Row& r) { return Cell(r.race.vendor); }},
    {{"vendor_ns", "Vendor", Unit::duration, "The median time of that"}, [](const Row& r) { return whole(r.race.vendor_ns); }},
    {{"speedup", "Speedup", Unit::rate, "The median of the vendor's time over the generated one, in paired batches"},
     [](const Row& r) { return real(r.race.speedup.median); }},
    {{"speedup_low", "Low", Unit::rate, "The ends of its 95% interval"}, [](const Row& r) { return real(r.race.speedup.low); }},
    {{"speedup_high", "High", Unit::rate, "The other end"}, [](const Row& r) { return real(r.race.speedup.high); }},
    {{"max_error", "Error", Unit::rate, "The generated kernel's largest distance from f64 on random data"},
     [](const Row& r) { return r.result.is_verified() || r.race.max_error > 0 ? Cell(r.race.max_error) : Cell(); }},
    {{"verified", "Verified", Unit::text, "yes if a kernel was generated and both sides are right, and else no"},
     [](const Row& r) { return Cell(r.result.is_verified() ? "yes" : "no"); }},
    {{"tflops", "TFLOP/s", Unit::rate, "Of the generated kernel"},
     [](const Row& r) { return rate(r.result.effort.flops / 1e3, r.race.generated_ns); }},
    {{"gbytes_per_s", "GB/s", Unit::rate, "The bytes of its inputs and outputs, over its time"},
     [](const Row& r) { return rate(r.result.effort.bytes, r.race.generated_ns); }},
    {{"vendor_first_ns", "First choice", Unit::duration, "The time of the library's own first choice"},
     [](const Row& r) { return whole(r.race.vendor_first_ns); }},
    {{"copy_speedup", "Over a copy", Unit::rate, "The speedup over a copy of the same bytes, for an op without products"},
     [](const Row& r) { return real(r.race.copy_speedup); }},
    {{"dense_speedup", "Over dense", Unit::rate, "The speedup over the vendor's dense products alone, for a fused or quantised op"},
     [](const Row& r) { return real(r.race.dense_speedup); }},
    {{"calls", "Calls", Unit::count, "In the trace"}, [](const Row& r) { return whole(static_cast<double>(r.result.calls)); }},
    {{"traced_ns", "Traced", Unit::duration, "The mean time of one of those"}, [](const Row& r) { return whole(r.result.traced_ns); }},
    {{"saving_ns", "Kernel time saved", Unit::time_change, "Per step, projected, and only on the traced device; kprof whatif tells what the step gains"},
     [](const Row& r) { return r.result.saving_ns ? Cell(Total{std::llround(*r.result.saving_ns)}) : Cell(); }},
    {{"device", "Device", Unit::text, "What ran it"}, [](const Row& r) { return Cell(r.device.name); }},
    {{"threads", "Threads", Unit::count, "On a CPU"},
     [](const Row& r) { return whole(r.device.target.is_gpu() ? 0 : r.device.target.processors); }},
    {{"schedule", "Schedule", Unit::text, "The winner, as --schedule takes it"}, [](const Row& r) { return Cell(r.result.schedule); }},
    {{"candidates", "Tried", Unit::count, "The schedules tried in this run"}, [](const Row& r) { return Cell(Total{r.result.candidates}); }},
    {{"dropped", "Dropped", Unit::count, "Those that did not compile, crashed, hung or were wrong"},
     [](const Row& r) { return Cell(Total{r.result.dropped}); }},
    {{"note", "Note", Unit::text, "Why a figure is missing, or how the run differs from what was asked"},
     [](const Row& r) { return Cell(r.race.note); }},
});
// clang-format on

/// Nothing for fewer than two.
void add_mean(std::vector<std::string>& notes, std::vector<double> speedups, std::string_view over) {
  std::erase(speedups, 0);
  if (speedups.size() < 2) return;
  double logs = 0;
  for (const double speedup : speedups) logs += std::log(speedup);
  notes.push_back(fmt::format("The geometric mean of {} speedups{} is {:.2f}, and the least is {:.2f}.",
                              speedups.size(), over, std::exp(logs / static_cast<double>(speedups.size())),
                              std::ranges::min(speedups)));
}

std::vector<std::string> notes_on(const std::vector<Result>& results, const std::vector<std::size_t>& order,
                                  const gen::DeviceFacts& device) {
  std::set<std::string> vendors;
  std::map<std::string, std::vector<std::size_t>> rows_by_note;
  std::vector<double> speedups;
  std::vector<double> over_copy;
  std::vector<double> over_dense;
  for (std::size_t row = 0; row < results.size(); ++row) {
    const Result& result = results[order[row]];
    const RaceResult& race = result.race;
    if (!race.vendor.empty())
      vendors.insert(race.vendor == copy_name ? "a copy of the same bytes" : before_comma(race.vendor));
    if (!race.note.empty()) rows_by_note[race.note].push_back(row + 1);
    if (result.is_slower()) rows_by_note["slower than " + before_comma(race.vendor)].push_back(row + 1);
    if (result.is_padded) continue;
    speedups.push_back(race.speedup.median);
    over_copy.push_back(race.copy_speedup);
    over_dense.push_back(race.dense_speedup);
  }
  const gen::Target& target = device.target;
  std::vector notes{fmt::format("{}, {}{}{}{}.", device.name, target.name(),
                                target.is_gpu() ? "" : ", " + counted(target.processors, "thread", "threads"),
                                vendors.empty() ? "" : ", against ", fmt::join(vendors, " and "))};
  add_mean(notes, speedups, "");
  if (over_copy != speedups) add_mean(notes, over_copy, " over a copy");
  if (over_dense != speedups) add_mean(notes, over_dense, " over dense products");
  if (std::ranges::any_of(results, &Result::calls) &&
      std::ranges::none_of(results, [](const Result& result) { return result.saving_ns.has_value(); }))
    notes.emplace_back("A saving is projected only on the device that was traced.");
  for (const auto& [note, rows] : rows_by_note)
    notes.push_back(fmt::format("Row{} {}: {}.", rows.size() == 1 ? "" : "s", fmt::join(rows, ", "), note));
  return notes;
}

}  // namespace

const Schema& results_schema() { return schema; }

std::string main_columns(bool is_from_trace, const std::vector<Result>& results) {
  const auto if_beside_pytorch = [&](double RaceResult::* yardstick, std::string_view column) {
    const auto has_both = [&](const Result& each) {
      return each.race.*yardstick > 0 && each.race.*yardstick != each.race.speedup.median;
    };
    return std::ranges::any_of(results, has_both) ? column : "";
  };
  if (is_from_trace)
    return "op,params,calls,traced_ns,vendor_ns,generated_ns,speedup,speedup_low,speedup_high,verified,"
           "saving_ns";
  const auto is_pytorch = [](const Result& each) { return each.race.vendor.starts_with("PyTorch"); };
  return fmt::format(
      "op,params,generated_ns,{}vendor_ns,speedup,speedup_low,speedup_high,{}{}verified,tflops,gbytes_per_s",
      std::ranges::any_of(results, is_pytorch) ? "vendor," : "",
      if_beside_pytorch(&RaceResult::copy_speedup, "copy_speedup,"),
      if_beside_pytorch(&RaceResult::dense_speedup, "dense_speedup,"));
}

Table table_of(const std::vector<Result>& results, const gen::DeviceFacts& device, const Query& query) {
  const auto row_of = [&](const Result& each) { return Row{each, each.race, device, device.target.name()}; };
  const Table all = schema.all(transformed(results, row_of));
  const std::vector<std::size_t> order = rows_shown(query, all);
  Table table = select(query, all, order);
  table.notes = notes_on(results, order, device);
  return table;
}

}  // namespace kprof::bench
