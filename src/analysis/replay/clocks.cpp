#include "analysis/replay/clocks.h"

#include <algorithm>
#include <ranges>

#include "analysis/losses/api_calls.h"
#include "analysis/timeline/segments.h"

namespace kprof::replay {
namespace {

/// Clocks drift apart by at most one part in so many, which is as fast as NTP slews one.
constexpr std::int64_t drift_divisor = 2000;
/// Queued work does not leave a device idle for longer.
constexpr Nanoseconds longest_pause = 100'000;
/// Fewer late starts than this do not prove a late clock by themselves.
constexpr std::int64_t least_late_starts = 3;

/// Work that began on an idle device. The device's clock was ahead by at most `floor` then, and by at least
/// `least_offset` if the work waited only for its launch.
struct ColdStart {
  Nanoseconds time;
  Total floor;
  Total least_offset;
};

void lower_floors(std::ranges::range auto&& starts) {
  for (const ColdStart* last = nullptr; ColdStart & start : starts) {
    if (last)
      start.floor = std::min(start.floor, last->floor + std::abs(start.time - last->time) / drift_divisor);
    last = &start;
  }
}

/// All of the process's devices must have been idle, since one may wait for another.
std::vector<ColdStart> find_cold_starts(std::span<const Launched> launches, const Trace& trace) {
  std::vector<ColdStart> starts;
  for (Nanoseconds busy_until = -max_time; const Launched& each : launches) {
    const Activity& activity = trace.activities[each.launch];
    const Total start = *activity.start;
    if (const ApiCall* call = start - busy_until > longest_pause ? trace.record_of(activity) : nullptr)
      starts.push_back({*activity.start, start - call->start, start - call->end - launch_latency});
    busy_until = std::max(busy_until, end_of(activity));
  }
  lower_floors(starts);
  lower_floors(std::views::reverse(starts));
  return starts;
}

/// Does a sync that comes straight after a launch return before that work is done?
bool outlasts_a_sync(std::span<const Launched> launches, const Trace& trace, ApiCall::Kind kind) {
  const CallsOfKind syncs(trace, kind);
  return std::ranges::any_of(launches, [&](const Launched& each) {
    const Activity& activity = trace.activities[each.launch];
    const ApiCall* call = trace.record_of(activity);
    return call && syncs.last_start({call->thread, call->end + launch_latency}) >= call->end &&
           syncs.next_return({call->thread, call->end}) < end_of(activity);
  });
}

/// Nothing but the clock makes work early. It also looks late after lost kernels, or now and then by chance.
bool shows_offset(const std::vector<ColdStart>& starts, std::span<const Launched> launches,
                  const Analysis& analysis) {
  if (std::ranges::any_of(starts, [](const ColdStart& start) { return start.floor < 0; })) return true;
  const auto late =
      std::ranges::count_if(starts, [](const ColdStart& start) { return start.least_offset > 0; });
  if (late == 0) return false;
  const auto has_losses = [](const Window& window) { return window.lost_launches > 0; };
  return (late >= least_late_starts && std::ranges::none_of(analysis.windows, has_losses)) ||
         outlasts_a_sync(launches, analysis.trace, ApiCall::Kind::stream_sync) ||
         outlasts_a_sync(launches, analysis.trace, ApiCall::Kind::device_sync);
}

}  // namespace

void align_clocks(std::span<Launched> launches, const Analysis& analysis) {
  std::vector<ColdStart> starts = find_cold_starts(launches, analysis.trace);
  const std::size_t off_the_floor =
      std::erase_if(starts, [](const ColdStart& start) { return start.least_offset > start.floor; });
  // A floor that most starts miss is set by a damaged record, or by a queue.
  if (starts.size() <= off_the_floor || !shows_offset(starts, launches, analysis)) return;

  for (auto latest = starts.begin(); Launched & each : launches) {
    const Activity& activity = analysis.trace.activities[each.launch];
    while (latest + 1 != starts.end() && latest[1].time <= *activity.start) ++latest;
    each.shift = static_cast<Nanoseconds>(std::clamp<Total>(
        usual_launch - latest->floor, Total{-max_time} - *activity.start, max_time - end_of(activity)));
  }
}

}  // namespace kprof::replay
