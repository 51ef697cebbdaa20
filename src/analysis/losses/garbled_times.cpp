#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analysis/losses/signs.h"
#include "analysis/timeline/segments.h"

namespace kprof {
namespace {

/// The clocks of host and device usually agree within the first, and drift apart by less than the second.
constexpr Nanoseconds clock_skew = 1'000'000;
constexpr Nanoseconds clock_drift = 50'000'000;

/// The launch record of a launch that has a start.
const ApiCall* record_of(const Trace& trace, LaunchId launch) {
  return trace.activities[launch].start ? trace.record_of(trace.activities[launch]) : nullptr;
}

/// One thread's launches into one stream begin in turn. An error that they share is the clock's, and no
/// damage.
void judge_starts(const Trace& trace, const ByLaunch<Nanoseconds>& deadlines, std::vector<LaunchId>& launches,
                  ByLaunch<bool>& is_impossible) {
  const auto start_of = [&](LaunchId i) { return *trace.activities[i].start; };
  const auto launched = [&](LaunchId i) { return record_of(trace, i)->start; };
  const auto delay_of = [&](LaunchId i) { return Total{start_of(i)} - launched(i); };
  const auto overdue = [&](LaunchId i) { return Total{start_of(i)} - deadlines[i]; };
  const auto long_delay = launches.end() - 1 - std::ssize(launches) / 10;
  std::ranges::nth_element(launches, long_delay, {}, delay_of);
  const Total earliest = 2 * std::min<Total>(delay_of(*long_delay), 0) - clock_drift;
  const Total least_delay = std::max<Total>(delay_of(std::ranges::min(launches, {}, delay_of)), 0);

  std::ranges::stable_sort(launches, {}, launched);
  Nanoseconds next_start = max_time;  // the first, of all that was launched later
  Nanoseconds least_start = max_time;
  Nanoseconds last_launch = max_time;
  for (const LaunchId i : std::views::reverse(launches)) {
    if (std::exchange(last_launch, launched(i)) != launched(i)) next_start = least_start;
    is_impossible[i] = delay_of(i) < earliest || start_of(i) - clock_drift > next_start ||
                       overdue(i) > least_delay + clock_drift;
    if (!is_impossible[i]) least_start = std::min(least_start, start_of(i));
  }
}

/// No GPU does 10,000 TFLOP/s or 100 TB/s in so short a kernel, or a collective in no time. A trace of whole
/// microseconds rounds the shortest kernels to 0.
bool is_too_short(const Activity& activity, const Launch& launch, bool has_nanoseconds) {
  if (activity.duration == 0 && !activity.start) return true;
  if (activity.kind != Activity::Kind::kernel || activity.duration >= 1000) return false;
  if (activity.duration == 0 && (has_nanoseconds || launch.family == Family::communication)) return true;
  const std::int64_t longest = has_nanoseconds ? activity.duration : 1000;
  return launch.work.flops > 10'000'000 * longest || launch.work.bytes > 100'000 * longest;
}

/// Most of it comes after its deadline, or before it was launched.
bool is_out_of_bounds(const Activity& activity, const ApiCall& record, Nanoseconds deadline) {
  const Total inside = Total{std::min(end_of(activity), deadline)} - std::max(*activity.start, record.start);
  return inside > -clock_skew && 2 * (inside + clock_skew) < activity.duration;
}

/// A stream runs its kernels in turn. The next may begin early, but two cannot be done with half of an
/// earlier one still to come.
bool overruns(const Trace& trace, LaunchId kernel, std::span<const LaunchId> later) {
  const Activity& own = trace.activities[kernel];
  const auto is_done_meanwhile = [&](LaunchId next) { return end_of(trace.activities[next]) < end_of(own); };
  later = later.first(std::min<std::size_t>(later.size(), 4));
  return std::ranges::count_if(later, is_done_meanwhile) >= 2 &&
         *trace.activities[later.front()].start < *own.start + own.duration / 2;
}

}  // namespace

// A sync is with one device, so it tells nothing in a process that has several.
ByLaunch<Nanoseconds> find_deadlines(const Trace& trace, const CallsOfKind& device_syncs) {
  std::map<std::int64_t, std::set<std::int64_t>> devices;  // by process
  for (const Activity& activity : trace.activities) devices[activity.process].insert(activity.device);
  ByLaunch<Nanoseconds> deadlines(trace.activities.size(), max_time);
  for (const LaunchId i : trace.activities.ids()) {
    if (const ApiCall* call = record_of(trace, i); call && devices[trace.activities[i].process].size() == 1)
      deadlines[i] = device_syncs.next_return({call->thread, call->end});
  }
  return deadlines;
}

ByLaunch<bool> impossible_starts(const Trace& trace, const ByLaunch<Nanoseconds>& deadlines) {
  std::map<std::tuple<ThreadId, std::int64_t, std::int64_t>, std::vector<LaunchId>> queues;
  for (const LaunchId i : trace.activities.ids()) {
    const Activity& activity = trace.activities[i];
    if (const ApiCall* record = record_of(trace, i); record && activity.stream != absent)
      queues[{record->thread, activity.device, activity.stream}].push_back(i);
  }
  ByLaunch<bool> is_impossible(trace.activities.size());
  for (auto& [queue, launches] : queues) judge_starts(trace, deadlines, launches, is_impossible);
  return is_impossible;
}

ByLaunch<bool> impossible_durations(const CallTable& table, const ByLaunch<Nanoseconds>& deadlines,
                                    const ByLaunch<bool>& is_misplaced) {
  const Trace& trace = table.trace;
  const bool has_nanoseconds =
      std::ranges::any_of(trace.activities, [](const Activity& a) { return a.duration % 1000 != 0; });
  ByLaunch<bool> is_impossible(trace.activities.size());
  std::map<std::array<std::int64_t, 4>, std::vector<LaunchId>> streams;
  for (const LaunchId i : trace.activities.ids()) {
    const Activity& a = trace.activities[i];
    const ApiCall* record = record_of(trace, i);
    is_impossible[i] = is_too_short(a, table.launches[i], has_nanoseconds);
    if (is_impossible[i] || is_misplaced[i]) continue;
    is_impossible[i] = record && a.duration >= 2 * clock_skew && is_out_of_bounds(a, *record, deadlines[i]);
    // A graph's branches run side by side, and merged files may give several processes' streams one id.
    if (a.start && a.duration > 0 && a.kind == Activity::Kind::kernel && !a.in_graph && a.stream != absent)
      streams[{a.process, trace.process_of(record ? record->thread : absent), a.device, a.stream}].push_back(
          i);
  }
  for (const auto& [stream, kernels] : streams) {
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (overruns(trace, kernels[i], std::span(kernels).subspan(i + 1))) is_impossible[kernels[i]] = true;
    }
  }
  return is_impossible;
}

}  // namespace kprof
