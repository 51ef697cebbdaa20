#include <algorithm>
#include <map>

#include "analysis/busy_time.h"
#include "analysis/idle_causes.h"
#include "analysis/passes.h"
#include "core/statistics.h"

namespace kprof {
namespace {

using Step = Steps::Step;

/// A stretch of a device's time that belongs to one window. That of the work outside steps can have many.
struct Stretch {
  Nanoseconds start = max_time;
  Nanoseconds end = -max_time;
  Index window = absent;
  const Step* step = nullptr;
};

/// One device, as one process sees it.
struct Lane {
  std::vector<Index> launches;             // those that have a start
  std::map<const Step*, Stretch> extents;  // of each step's launches
};

const Step* step_of(const Call& call, const Steps& steps, const Trace& trace) {
  if (call.place.thread == absent) return nullptr;
  // The op's thread, where there is one: some traces give its launch record another process id.
  const Index thread =
      call.attribution == Attribution::launch ? trace.spans[call.op].thread : call.place.thread;
  return steps.at(trace.threads[thread].process, call.place.time);
}

using Lanes = std::map<std::pair<std::int64_t, std::int64_t>, Lane>;  // by process and device

Lanes open_windows(Analysis& analysis, const Steps& steps) {
  Lanes lanes;
  const auto window_of = [&](const Activity& activity, const Step* step) -> Stretch& {
    Stretch& extent = lanes[{activity.process, activity.device}].extents[step];
    if (extent.window == absent) {
      extent = {.window = static_cast<Index>(analysis.windows.size()), .step = step};
      analysis.windows.push_back({activity.process, activity.device, step ? step->number : absent});
    }
    return extent;
  };
  for (Call& call : analysis.calls) {
    const Step* step = step_of(call, steps, analysis.trace);
    if (step) call.step = step->number;
    call.window = window_of(analysis.trace.activities[call.launches.front()], step).window;
    for (const Index launch : call.launches) {
      const Activity& activity = analysis.trace.activities[launch];
      Stretch& extent = window_of(activity, step);
      if (analysis.launches[launch].family == Family::communication) {
        ++analysis.windows[extent.window].collectives;
        analysis.windows[extent.window].collective_duration += activity.duration;
      }
      if (!activity.start) continue;
      lanes[{activity.process, activity.device}].launches.push_back(launch);
      extent.start = std::min(extent.start, *activity.start);
      extent.end = std::max(extent.end, end_of(activity));
    }
  }
  for (auto& [key, lane] : lanes) std::ranges::sort(lane.launches);
  return lanes;
}

/// When each window's work begins on the stream where it computes most. Its other streams may start long
/// before the step ahead of it is done, as they do to prefetch.
std::map<Index, Nanoseconds> main_starts(const Analysis& analysis, const Lane& lane) {
  struct Stream {
    Nanoseconds start;
    Total compute = 0;
  };
  std::map<Index, std::map<std::int64_t, Stream>> streams;
  for (const Index launch : lane.launches) {
    const Activity& activity = analysis.trace.activities[launch];
    const Index window = analysis.calls[analysis.launches[launch].call].window;
    Stream& stream = streams[window].try_emplace(activity.stream, *activity.start).first->second;
    if (use_of(analysis, launch) == Use::compute) stream.compute += activity.duration;
  }
  std::map<Index, Nanoseconds> starts;
  for (const auto& [window, of_window] : streams)
    starts[window] =
        std::ranges::max_element(of_window, {}, [](const auto& s) { return s.second.compute; })->second.start;
  return starts;
}

/// A step has the device from when both the host has begun it and earlier work is done, until both the host
/// and its own work are done. It also has an empty pause since the step before, as a loop has while it
/// fetches the next batch.
std::vector<Stretch> cut_into_stretches(const Analysis& analysis, const Lane& lane) {
  std::vector<Stretch> steps;
  Stretch outside;
  for (const auto& [step, extent] : lane.extents) (step ? steps.emplace_back() : outside) = extent;
  std::ranges::sort(steps, {}, [](const Stretch& s) { return std::pair(s.step->start, s.window); });

  std::vector<Stretch> stretches;
  Nanoseconds reached = -max_time;
  auto next = lane.launches.begin();
  const auto take_work_outside_steps = [&](Nanoseconds before, Nanoseconds latest_start) {
    Stretch stretch{.start = latest_start, .window = outside.window};
    for (; next != lane.launches.end() && *analysis.trace.activities[*next].start < before; ++next) {
      if (analysis.calls[analysis.launches[*next].call].step != absent) continue;
      stretch.start = std::min(stretch.start, *analysis.trace.activities[*next].start);
      stretch.end = std::max(stretch.end, end_of(analysis.trace.activities[*next]));
    }
    if (stretch.end <= reached) return;
    stretches.push_back({std::max(stretch.start, reached), stretch.end, stretch.window});
    reached = stretch.end;
  };
  const std::map<Index, Nanoseconds> starts = main_starts(analysis, lane);
  for (const Stretch& work : steps) {
    if (starts.contains(work.window)) take_work_outside_steps(starts.at(work.window), work.start);
    const Step* previous = stretches.empty() ? nullptr : stretches.back().step;
    const bool follows = previous && previous->number == work.step->number - 1;
    const Nanoseconds start = follows ? reached : std::max(reached, std::min(work.step->start, work.start));
    reached = std::max({start, work.step->end, work.end});
    stretches.push_back({start, reached, work.window, work.step});
  }
  take_work_outside_steps(INT64_MAX, max_time);
  return stretches;
}

void divide_time(Analysis& analysis, const Lane& lane, std::span<const Stretch> stretches,
                 IdleExplainer& idle) {
  const std::vector<BusyPiece> pieces = busy_pieces(analysis, lane.launches);
  for (const BusyPiece& piece : pieces) analysis.launches[piece.launch].exposed += piece.end - piece.start;

  auto piece = pieces.begin();
  for (const Stretch& stretch : stretches) {
    for (Nanoseconds now = stretch.start; now < stretch.end;) {
      while (piece != pieces.end() && piece->end <= now) ++piece;
      const bool has_next = piece != pieces.end();
      const bool is_busy = has_next && piece->start <= now;
      const Nanoseconds until =
          has_next ? std::min(is_busy ? piece->end : piece->start, stretch.end) : stretch.end;
      if (is_busy) {
        analysis.windows[stretch.window].time[use_of(analysis, piece->launch)] += until - now;
      } else {
        idle.explain({now, until, stretch.window, has_next ? piece->launch : absent,
                      piece == pieces.begin() ? absent : std::prev(piece)->launch});
      }
      now = until;
    }
  }
}

/// The first steps are warm-up if each is clearly slower than all that follow. One later step shows no
/// spread, so it takes more to be clearly slower than that.
void flag_warm_up(Analysis& analysis, std::span<const Stretch> stretches) {
  constexpr std::size_t most_warm_up_steps = 20;
  std::vector<Index> windows;
  std::vector<Total> lengths;
  for (const Stretch& stretch : stretches) {
    if (!stretch.step) continue;
    windows.push_back(stretch.window);
    lengths.push_back(analysis.windows[stretch.window].length);
  }
  for (std::size_t count = std::min(lengths.size() / 2, most_warm_up_steps); count > 0; --count) {
    const std::vector<Total> later(lengths.begin() + static_cast<std::ptrdiff_t>(count), lengths.end());
    const Total usual = median(later);
    const Total limit =
        later.size() == 1 ? 2 * usual : std::max(usual * 5 / 4, std::ranges::max(later) * 11 / 10);
    if (std::ranges::min(std::span(lengths).first(count)) <= limit) continue;
    for (const Index window : std::span(windows).first(count)) analysis.windows[window].is_warm_up = true;
    return;
  }
}

/// The allocator works on the host, so a sample belongs to the step that the host was in.
void find_peak_memory(Analysis& analysis, const Lanes& lanes) {
  std::map<std::int64_t, std::map<Nanoseconds, Stretch>> steps;  // by device and end
  std::map<std::int64_t, Index> outside_steps;
  for (const auto& [key, lane] : lanes) {
    for (const auto& [step, extent] : lane.extents) {
      if (step) steps[key.second][step->end] = extent;
      if (!step) outside_steps[key.second] = extent.window;
    }
  }
  for (const MemorySample& sample : analysis.trace.memory) {
    const auto step = steps[sample.device].lower_bound(sample.time);
    const bool is_in_step = step != steps[sample.device].end() && step->second.step->start <= sample.time;
    if (!is_in_step && !outside_steps.contains(sample.device)) continue;
    Window& window = analysis.windows[is_in_step ? step->second.window : outside_steps[sample.device]];
    window.peak_allocated = std::max(window.peak_allocated, sample.allocated);
    window.peak_reserved = std::max(window.peak_reserved, sample.reserved);
  }
}

}  // namespace

void build_timeline(Analysis& analysis, const OpTree& ops) {
  const Steps steps(analysis.trace);
  const Lanes lanes = open_windows(analysis, steps);
  IdleExplainer idle(analysis, ops, steps);
  for (const auto& [key, lane] : lanes) {
    const std::vector<Stretch> stretches = cut_into_stretches(analysis, lane);
    for (const Stretch& stretch : stretches)
      analysis.windows[stretch.window].length += stretch.end - stretch.start;
    if (!analysis.is_host_only()) divide_time(analysis, lane, stretches, idle);
    flag_warm_up(analysis, stretches);
  }
  find_peak_memory(analysis, lanes);

  const bool has_steps =
      std::ranges::any_of(analysis.windows, [](const Window& w) { return w.step != absent; });
  // A rank's helper, such as its data loader, must not pass for one long step of that rank.
  const bool is_helper = analysis.is_host_only() && analysis.trace.rank;
  for (Window& window : analysis.windows)
    window.is_steady = window.step == absent ? !has_steps && !is_helper : !window.is_warm_up;
}

}  // namespace kprof
