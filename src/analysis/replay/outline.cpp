#include "analysis/replay/outline.h"

#include <algorithm>
#include <ranges>

#include "analysis/replay/clocks.h"
#include "analysis/timeline/segments.h"

namespace kprof::replay {
namespace {

/// Work without a launch record was launched before the next in its stream. If it comes before all that have
/// one, it is left from before the trace, and so from before any step.
void order_by_launch(std::vector<Launched>& all, const Trace& trace, bool has_steps) {
  const auto lacks_record = [&](const Launched& l) { return trace.activities[l.launch].record == absent; };
  const auto stream_of = [&](const Launched& l) {
    return std::pair(trace.activities[l.launch].device, trace.activities[l.launch].stream);
  };
  if (std::ranges::any_of(all, lacks_record)) {
    std::map<std::pair<std::int64_t, std::int64_t>, LaunchId> first_recorded;
    for (const Launched& each : all) {
      if (has_steps && !lacks_record(each)) first_recorded.try_emplace(stream_of(each), each.launch);
    }
    std::map<std::pair<std::int64_t, std::int64_t>, Nanoseconds> next_times;
    for (Launched& each : std::views::reverse(all)) {
      Nanoseconds& next = next_times.try_emplace(stream_of(each), max_time).first->second;
      if (each.launch < first_recorded[stream_of(each)])
        next = std::min(next, trace.origin.value_or(next) - 1);
      next = each.time = lacks_record(each) ? std::min(each.time + each.shift, next) : each.time;
    }
  }
  std::ranges::stable_sort(all, {}, &Launched::time);
}

/// On the host's clock.
Nanoseconds start_on_device(const DeviceStep& step, std::span<const Launched> launches) {
  const auto first = std::ranges::lower_bound(launches, step.start, {}, &Launched::time);
  if (first == launches.end() || step.start_on_device <= step.start) return step.start_on_device;
  return static_cast<Nanoseconds>(
      std::clamp<Total>(Total{step.start_on_device} + first->shift, step.start, max_time));
}

/// A trace without steps is one, from the end of its start-up.
std::optional<GraphStep> step_for_all(const Analysis& analysis, const ByWindow<bool>& chosen,
                                      std::int64_t process) {
  const Trace& trace = analysis.trace;
  Interval time{max_time, -max_time};
  for (const Call& call : analysis.calls) {
    const Activity& first = trace.activities[call.launches.front()];
    if (!chosen[call.window] || first.process != process || !first.start ||
        first.start < analysis.end_of_start_up)
      continue;
    const ApiCall* record = trace.record_of(first);
    time.start = std::min(time.start, analysis.windows[call.window].is_continued
                                          ? analysis.owned.start - 1
                                          : (record ? record->start : *first.start) - 1);
    time.end = std::max(time.end, first.span == absent ? max_time : trace.spans[first.span].end);
  }
  if (time.start > time.end) return std::nullopt;
  return GraphStep{
      {time.start, analysis.next ? analysis.owned.end : time.end}, absent, time.start, time.start};
}

}  // namespace

std::map<std::int64_t, std::vector<Launched>> launches_by_process(const Analysis& analysis) {
  std::map<std::int64_t, std::vector<Launched>> all;
  ById<DeviceId, Nanoseconds> busy_until(analysis.trace.devices.size(), -max_time);
  for (const LaunchId id : analysis.launches.ids()) {
    const Activity& activity = analysis.trace.activities[id];
    if (!activity.start || analysis.launches[id].is_garbled) continue;
    const ApiCall* record = analysis.trace.record_of(activity);
    Nanoseconds& busy = busy_until[analysis.launches[id].device];
    all[activity.process].push_back({record ? record->start : *activity.start, id, *activity.start - busy});
    busy = std::max(busy, end_of(activity));
  }
  for (auto& [process, launches] : all) {
    align_clocks(launches, analysis);
    order_by_launch(launches, analysis.trace, analysis.step_ends.contains(process));
  }
  return all;
}

std::vector<GraphStep> chosen_steps(const Analysis& analysis, const ByWindow<bool>& chosen,
                                    std::int64_t process, std::span<const Launched> launches) {
  std::map<std::int64_t, GraphStep> by_number;
  for (const DeviceStep& step : analysis.steps) {
    const Window& window = analysis.windows[step.window];
    if (window.process != process || !chosen[step.window]) continue;
    const Nanoseconds on_device = start_on_device(step, launches);
    by_number.try_emplace(window.step, Interval{step.start, step.on_host.end}, window.step,
                          std::min(step.on_host.start, step.start), on_device, step.follows);
  }
  const auto found = std::views::values(by_number);
  std::vector<GraphStep> steps(found.begin(), found.end());
  if (analysis.step_ends.contains(process)) return steps;
  if (const auto all = step_for_all(analysis, chosen, process)) steps.push_back(*all);
  return steps;
}

}  // namespace kprof::replay
