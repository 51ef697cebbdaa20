#include "analysis/steps/start_up.h"

#include <algorithm>

namespace kprof {
namespace {

/// What comes before the first product of a forward pass takes less than this.
constexpr Nanoseconds shortest_loading = 50'000'000;

bool does_matrix_work(const CallTable& table, const OpTree& ops, const Call& call) {
  return is_matrix_work(ops.family_of(call.op)) || std::ranges::any_of(call.launches, [&](LaunchId i) {
           return is_matrix_work(table.launches[i].traits.family);
         });
}

std::optional<Interval> loading_of(const CallTable& table, const OpTree& ops,
                                   std::span<const Call* const> calls) {
  const auto first =
      std::ranges::find_if(calls, [&](const Call* call) { return does_matrix_work(table, ops, *call); });
  if (first == calls.end()) return std::nullopt;
  Nanoseconds end = (*first)->place.time;
  for (const Span::Kind kind : {Span::Kind::op, Span::Kind::module}) {
    if (const SpanId span = ops.innermost(kind, (*first)->place); span != absent)
      end = std::min(end, ops[ops.outermost(span)].start);
  }
  Total bytes_before = 0;
  Total calls_before = 0;
  Total computed_before = 0;
  Total computed = 0;
  for (const Call* call : calls) {
    const Activity& activity = table.trace.activities[call->launches.front()];
    if (call->place.time < end) {
      ++calls_before;
      bytes_before += std::max<std::int64_t>(activity.bytes, 0);
    }
    if (activity.kind != Activity::Kind::kernel && activity.kind != Activity::Kind::graph) continue;
    computed += call->duration;
    if (call->place.time < end) computed_before += call->duration;
  }
  const Nanoseconds start = calls.front()->place.time;
  const bool makes_weights = bytes_before >= 1'000'000 || calls_before >= 100;
  if (!makes_weights || end - start < shortest_loading || 2 * computed_before > computed) return std::nullopt;
  return Interval{start, end - 1};
}

}  // namespace

std::vector<Step> start_up_of(const CallTable& table, const OpTree& ops, const TrainingLoop& loop,
                              std::vector<Interval> compiling, bool is_at_start) {
  std::vector<const Call*> calls;
  for (const Call& call : table.calls) {
    if (std::ranges::binary_search(loop.threads, call.place.thread)) calls.push_back(&call);
  }
  std::ranges::stable_sort(calls, {}, [](const Call* call) { return call->place.time; });
  if (const auto loading = is_at_start ? loading_of(table, ops, calls) : std::nullopt)
    compiling.push_back(*loading);
  join_overlaps(compiling);

  const auto is_start_up = [&](const Call* call) { return any_holds(compiling, call->place.time); };
  std::vector<Step> times;
  if (!table.trace.excerpt && std::ranges::all_of(calls, is_start_up)) return times;
  for (const Interval& time : compiling) times.push_back({time, absent, Phase::start_up});
  return times;
}

}  // namespace kprof
