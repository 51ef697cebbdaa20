#include "analysis/timeline/collective_time.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/attribution/gloo.h"
#include "analysis/timeline/segments.h"

namespace kprof {
namespace {

struct CollectiveRun : Interval {
  WindowId window;
  bool is_on_host = false;
};

/// Gloo's work is in the window of its process's last call before it.
void add_gloo_runs(const CallTable& table, const ByCall<CallStep>& places, std::vector<CollectiveRun>& runs) {
  const Trace& trace = table.trace;
  const auto is_work = [&](const Span& span) { return is_gloo_work(trace, span); };
  if (std::ranges::none_of(trace.spans, is_work)) return;

  std::map<std::pair<std::int64_t, Nanoseconds>, WindowId> windows;  // by process and time
  for (const CallId id : table.calls.ids()) {
    const Place place = table.calls[id].place;
    if (place.thread != absent) windows[{trace.process_of(place.thread), place.time}] = places[id].window;
  }
  for (const Span& span : trace.spans) {
    if (!is_work(span)) continue;
    const auto later = windows.upper_bound({trace.process_of(span.thread), span.start});
    if (later != windows.begin() && std::prev(later)->first.first == trace.process_of(span.thread))
      runs.push_back({{span.start, span.end}, std::prev(later)->second, true});
  }
}

}  // namespace

ByWindow<Window> with_collective_times(ByWindow<Window> windows, const CallTable& table,
                                       const ByCall<CallStep>& places) {
  std::vector<CollectiveRun> collectives;
  for (const LaunchId id : table.launches.ids()) {
    const Activity& activity = table.trace.activities[id];
    if (!table.is_host_only() && table.launches[id].family == Family::communication && activity.start)
      collectives.push_back({{*activity.start, end_of(activity)}, places[table.launches[id].call].window});
  }
  add_gloo_runs(table, places, collectives);
  std::ranges::stable_sort(collectives, {}, &CollectiveRun::start);
  for (const CollectiveRun& collective : collectives) ++windows[collective.window].collectives;

  struct Progress {
    Total seen = 0;
    Nanoseconds reached = -max_time;
  };
  ByWindow<Progress> progress(windows.size());
  std::set<std::pair<std::int64_t, std::int64_t>> devices_seen;
  for (const CollectiveRun& collective : collectives) {
    Window& window = windows[collective.window];
    auto& [seen, reached] = progress[collective.window];
    const Nanoseconds time = std::max<Nanoseconds>(collective.end - std::max(collective.start, reached), 0);
    reached = std::max(reached, collective.end);
    window.collective_duration += time;
    window.has_host_collectives |= collective.is_on_host;
    if (devices_seen.emplace(window.process, window.device).second) window.has_first_collective = true;
    if (const Total later = window.collectives - 1; seen > 0) {
      const Total rounds = std::min<Total>(later, Window::most_rounds);
      window.rounds.resize(static_cast<std::size_t>(rounds));
      window.rounds[static_cast<std::size_t>((seen - 1) * rounds / later)] += time;
    }
    ++seen;
  }
  return windows;
}

}  // namespace kprof
