#include "analysis/collective_time.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/busy_time.h"
#include "analysis/gloo.h"

namespace kprof {
namespace {

struct CollectiveRun {
  Nanoseconds start;
  Nanoseconds end;
  Index window;
};

void add_kernels(const Analysis& analysis, std::vector<CollectiveRun>& collectives) {
  for (std::size_t i = 0; i < analysis.launches.size(); ++i) {
    const Activity& activity = analysis.trace.activities[i];
    if (analysis.launches[i].family == Family::communication && activity.start)
      collectives.push_back(
          {*activity.start, end_of(activity), analysis.calls[analysis.launches[i].call].window});
  }
}

/// Gloo's work is in the window of its process's last call before it.
void add_gloo_work(Analysis& analysis, std::vector<CollectiveRun>& collectives) {
  const Trace& trace = analysis.trace;
  const auto is_work = [&](const Span& span) { return is_gloo_work(trace, span); };
  if (std::ranges::none_of(trace.spans, is_work)) return;
  std::map<std::pair<std::int64_t, Nanoseconds>, Index> windows;  // by process and time
  for (const Call& call : analysis.calls) {
    if (call.place.thread != absent)
      windows[{trace.threads[call.place.thread].process, call.place.time}] = call.window;
  }
  for (const Span& span : trace.spans) {
    if (!is_work(span)) continue;
    const std::int64_t process = trace.threads[span.thread].process;
    const auto later = windows.upper_bound({process, span.start});
    if (later == windows.begin() || std::prev(later)->first.first != process) continue;
    collectives.push_back({span.start, span.end, std::prev(later)->second});
    analysis.windows[collectives.back().window].has_host_collectives = true;
  }
}

}  // namespace

void time_collectives(Analysis& analysis) {
  std::vector<CollectiveRun> collectives;
  if (!analysis.is_host_only()) add_kernels(analysis, collectives);
  add_gloo_work(analysis, collectives);
  std::ranges::stable_sort(collectives, {}, &CollectiveRun::start);
  for (const CollectiveRun& collective : collectives) ++analysis.windows[collective.window].collectives;

  struct Progress {
    Total seen = 0;
    Nanoseconds reached = -max_time;
  };
  std::vector<Progress> progress(analysis.windows.size());
  std::set<std::pair<std::int64_t, std::int64_t>> devices_seen;
  for (const CollectiveRun& collective : collectives) {
    Window& window = analysis.windows[collective.window];
    auto& [seen, reached] = progress[collective.window];
    const Nanoseconds time = std::max<Nanoseconds>(collective.end - std::max(collective.start, reached), 0);
    reached = std::max(reached, collective.end);
    window.collective_duration += time;
    if (devices_seen.emplace(window.process, window.device).second) window.has_first_collective = true;
    if (const Total later = window.collectives - 1; seen > 0) {
      const Total rounds = std::min<Total>(later, Window::most_rounds);
      window.rounds.resize(static_cast<std::size_t>(rounds));
      window.rounds[static_cast<std::size_t>((seen - 1) * rounds / later)] += time;
    }
    ++seen;
  }
}

}  // namespace kprof
