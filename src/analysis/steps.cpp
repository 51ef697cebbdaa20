#include "analysis/steps.h"

#include <algorithm>
#include <tuple>

#include "analysis/passes.h"
#include "analysis/per_name.h"
#include "core/step_label.h"

namespace kprof {
namespace {

using Step = Steps::Step;

const Step* step_of(const Call& call, const Steps& steps, const Trace& trace) {
  if (call.place.thread == absent) return nullptr;
  // The op's thread, where there is one: some traces give its launch record another process id.
  const Index thread =
      call.attribution == Attribution::launch ? trace.spans[call.op].thread : call.place.thread;
  return steps.at(trace.threads[thread].process, call.place.time);
}

}  // namespace

Steps::Steps(const Trace& trace) {
  const PerName<std::optional<std::int64_t>> numbers(trace.strings, step_number);
  const auto is_the_profilers = [&](Index i) {
    return trace.strings[trace.spans[i].name].starts_with("ProfilerStep");
  };
  std::vector<Index> named;
  for (Index i = 0; i < std::ssize(trace.spans); ++i) {
    if (trace.spans[i].kind == Span::Kind::range && numbers[trace.spans[i].name]) named.push_back(i);
  }
  if (std::ranges::any_of(named, is_the_profilers)) std::erase_if(named, std::not_fn(is_the_profilers));
  std::ranges::sort(named, {}, [&](Index i) { return std::pair(trace.spans[i].start, -trace.spans[i].end); });
  for (const Index i : named) {
    const Span& span = trace.spans[i];
    const std::int64_t process = trace.threads[span.thread].process;
    const Step* outer = at(process, place_of(span).time);
    if (outer && outer->number != *numbers[span.name] && !is_the_profilers(i)) continue;
    spans_.insert(i);
    if (!outer || outer->end < span.end)
      steps_[{process, span.start}] = {span.start, span.end, *numbers[span.name]};
  }
}

const Step* Steps::at(std::int64_t process, Nanoseconds time) const {
  const auto later = steps_.upper_bound({process, time});
  if (later == steps_.begin()) return nullptr;
  const auto& [key, step] = *std::prev(later);
  return key.first == process && time <= step.end ? &step : nullptr;
}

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
    const Step* step = step_of(call, steps, analysis.trace);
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
