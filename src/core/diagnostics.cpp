#include "core/diagnostics.h"

#include <fmt/core.h>

#include "core/text.h"

namespace kprof {
namespace {

struct Description {
  std::string_view counter;
  std::string_view noun;  // what is counted; empty for what happens once to a file
  std::string_view text;
};

Description describe(Anomaly anomaly) {
  using enum Anomaly;
  switch (anomaly) {
    case cut_short: return {"cut_short", "", "the trace is cut short, and what followed is lost"};
    case damaged_compression:
      return {"damaged_compression", "", "the compressed data is damaged, so figures may be wrong"};
    case damaged_table: return {"damaged_table", "table", "damaged, with rows lost"};
    case damaged_text:
      return {"damaged_text", "part", "of the file unreadable, with the events or arguments there lost"};
    case trailing_text: return {"trailing_text", "", "text after the end of the trace is ignored"};
    case repaired_event: return {"repaired_event", "malformed event", "repaired, with nothing lost"};
    case unreadable_metadata: return {"unreadable_metadata", "metadata field", "damaged and left out"};
    case unreadable_arguments:
      return {"unreadable_arguments", "argument list", "not understood and left out"};
    case missing_name: return {"missing_name", "kernel", "without a name"};
    case missing_time: return {"missing_time", "event", "without a start time"};
    case negative_duration: return {"negative_duration", "event", "with no valid end, counted as 0 ns"};
    case impossible_duration:
      return {"impossible_duration", "kernel",
              "with a duration that cannot be true, kept in the totals only"};
    case impossible_start:
      return {"impossible_start", "kernel", "with a start that cannot be true, kept in the totals only"};
    case unclosed_range: return {"unclosed_range", "range", "never closed, taken to last until the end"};
    case synthetic: return {"synthetic", "", "this trace is synthetic: no GPU measured its times"};
    case incomplete: return {"incomplete", "", "the recording is incomplete, and may lack its last moments"};
    case size_cap:
      return {"size_cap", "", "the recording reached its size cap, and lacks the rest of the run"};
    case takeover: return {"takeover", "", "the recording is incomplete: another profiler took over CUPTI"};
    case gpu_not_traced: return {"gpu_not_traced", "", "GPU work was not recorded"};
    case dropped_records: return {"dropped_records", "record", "dropped while recording"};
    case missing_kernels: return {"missing_kernels", "kernel", "launched, but missing from the trace"};
    case partial_replay:
      return {"partial_replay", "graph replay", "without some kernels that other replays have"};
    case cupti_error: return {"cupti_error", "error", "from CUPTI, which may have cost records"};
    case memory_not_traced: return {"memory_not_traced", "", "allocations were asked for, but not recorded"};
    case ops_not_traced: return {"ops_not_traced", "", "PyTorch's ops were not recorded; see `kprof doctor`"};
    case shapes_only:
      return {"shapes_only", "", "ops were recorded without types, strides or scalars; see `kprof doctor`"};
    case shuffled_times:
      return {"shuffled_times", "graph replay", "whose kernels had each other's times, put back in order"};
    case unfitting_capture:
      return {"unfitting_capture", "",
              "the captures do not fit every replay, and the rest has no ops from them"};
    case unfitting_step:
      return {"unfitting_step", "step", "that --model does not fit, left without its costs"};
    case unfitting_counters:
      return {"unfitting_counters", "", "--counters leaves kernels without measurements"};
    case repeated_rank:
      return {"repeated_rank", "",
              "this looks like another run of the same rank, and the two are added up; name the files of one "
              "run"};
    case skipped_file: return {"skipped_file", "", "left out of the report"};
  }
  return {};
}

constexpr std::size_t max_detail_width = 200;

}  // namespace

std::string_view counter_of(Anomaly anomaly) { return describe(anomaly).counter; }

std::optional<Anomaly> anomaly_named(std::string_view counter) {
  for (int i = 0; i <= static_cast<int>(Anomaly::skipped_file); ++i) {
    if (counter_of(static_cast<Anomaly>(i)) == counter) return static_cast<Anomaly>(i);
  }
  return std::nullopt;
}

void Diagnostics::note(Anomaly anomaly, std::string_view detail, std::int64_t count) {
  Tally& tally = tallies_[anomaly];
  if (tally.count == 0) tally.first_detail = ellipsize(detail, max_detail_width);
  tally.count += count;
}

void Diagnostics::merge(const Diagnostics& later) {
  for (const auto& [anomaly, tally] : later.tallies_) note(anomaly, tally.first_detail, tally.count);
}

std::int64_t Diagnostics::count(Anomaly anomaly) const {
  const auto tally = tallies_.find(anomaly);
  return tally == tallies_.end() ? 0 : tally->second.count;
}

std::vector<Warning> Diagnostics::warnings(std::string_view file) const {
  std::vector<Warning> result;
  for (const auto& [anomaly, tally] : tallies_) {
    const auto [counter, noun, text] = describe(anomaly);
    const bool several = tally.count > 1;
    std::string message(text);
    if (!noun.empty()) message = fmt::format("{} {}{} {}", tally.count, noun, several ? "s" : "", text);
    if (!tally.first_detail.empty())
      message += fmt::format(" ({}{})", several ? "first: " : "", tally.first_detail);
    result.push_back({std::string(file), counter, tally.count, std::move(message)});
  }
  return result;
}

}  // namespace kprof
