#include "analysis/captures/replays.h"

#include <algorithm>
#include <map>

#include "core/lists.h"
#include "ops/serving/engine.h"

namespace kprof {
namespace {

std::optional<std::int64_t> tokens_at(Place place, const SpanIndex& spans,
                                      const PerName<std::optional<StepMark>>& marks) {
  for (SpanId id = spans.innermost(Span::Kind::range, place); id != absent; id = spans.parent(id)) {
    if (const auto mark = marks[spans[id].name]; mark && mark->batch.tokens()) return mark->batch.tokens();
  }
  return std::nullopt;
}

}  // namespace

std::vector<Replay> unexplained_replays(const Trace& trace) {
  std::vector<Replay> replays;
  std::map<ApiCallId, std::size_t> places;
  for (const LaunchId id : trace.activities.ids()) {
    const Activity& a = trace.activities[id];
    if (!a.in_graph || a.kind != Activity::Kind::kernel || a.record == absent || a.capture != absent)
      continue;
    const auto [place, is_new] = places.try_emplace(a.record, replays.size());
    (is_new ? replays.emplace_back() : replays[place->second]).kernels.push_back(id);
  }
  if (replays.empty()) return replays;

  const SpanIndex spans(trace);
  const PerName<std::optional<StepMark>> marks(trace.strings, read_step_mark);
  const auto node_of = [&](LaunchId id) { return trace.activities[id].graph_node; };
  for (auto& [kernels, tokens, has_branches] : replays) {
    const Activity& first = trace.activities[kernels.front()];
    tokens = tokens_at(place_of(*trace.record_of(first)), spans, marks);
    // Nodes are numbered as they are captured.
    if (std::ranges::count(kernels, absent, node_of) == 0) {
      std::ranges::stable_sort(kernels, {}, node_of);
    } else {
      has_branches = std::ranges::any_of(
          kernels, [&](LaunchId id) { return trace.activities[id].stream != first.stream; });
    }
  }
  return replays;
}

OpCall CaptureSource::op_around(ApiCallId call) const {
  const SpanId op = op_of(call);
  return op == absent ? OpCall() : trace.op_call(ops[op]);
}

bool are_alike(const OpCall& a, const OpCall& b) {
  return a.name == b.name &&
         (a.arguments == b.arguments || (a.arguments && b.arguments && *a.arguments == *b.arguments));
}

}  // namespace kprof
