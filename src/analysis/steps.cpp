#include <algorithm>
#include <map>

#include "analysis/passes.h"
#include "analysis/per_name.h"
#include "core/step_label.h"

namespace kprof {

namespace {

struct Step {
  Nanoseconds start;
  Nanoseconds end;
  std::int64_t number;
};

/// A step covers every thread of its process: the backward pass runs on another than the one that marks it.
class Steps {
 public:
  explicit Steps(const Trace& trace) : trace_(trace) {
    const PerName<std::optional<std::int64_t>> numbers(trace.strings, step_number);
    for (const Span& span : trace.spans) {
      const auto number = span.kind == Span::Kind::range ? numbers[span.name] : std::nullopt;
      if (number) steps_[{trace.threads[span.thread].process, span.start}] = {span.start, span.end, *number};
    }
  }

  const Step* of(const Call& call) const {
    if (call.place.thread == absent) return nullptr;
    // The op's thread, where there is one: some traces give its launch record another process id.
    const Index thread =
        call.attribution == Attribution::launch ? trace_.spans[call.op].thread : call.place.thread;
    const std::int64_t process = trace_.threads[thread].process;
    const auto later = steps_.upper_bound({process, call.place.time});
    if (later == steps_.begin()) return nullptr;
    const auto& [key, step] = *std::prev(later);
    return key.first == process && call.place.time <= step.end ? &step : nullptr;
  }

 private:
  const Trace& trace_;
  std::map<std::pair<std::int64_t, Nanoseconds>, Step> steps_;  // by process and start
};

}  // namespace

void number_steps(Analysis& analysis) {
  struct Extent {
    Index window;
    Nanoseconds first = max_time;
    Nanoseconds last = -max_time;
  };
  const Steps steps(analysis.trace);
  std::map<std::tuple<const Step*, std::int64_t, std::int64_t>, Extent>
      extents;  // by step, process and device
  for (Call& call : analysis.calls) {
    const Step* step = steps.of(call);
    if (step) call.step = step->number;
    const Activity& first = analysis.trace.activities[call.launches.front()];
    const auto [entry, is_new] =
        extents.try_emplace({step, first.process, first.device}, static_cast<Index>(extents.size()));
    if (is_new) analysis.windows.push_back({step ? step->end - step->start : 0});
    Extent& extent = entry->second;
    call.window = extent.window;
    for (const Index launch : call.launches) {
      const Activity& activity = analysis.trace.activities[launch];
      if (!activity.start) continue;
      extent.first = std::min(extent.first, *activity.start);
      extent.last = std::max(extent.last, std::min(*activity.start + activity.duration, max_time));
    }
    Nanoseconds& length = analysis.windows[call.window].length;
    length = std::max(length, extent.last - extent.first);
  }
}

}  // namespace kprof
