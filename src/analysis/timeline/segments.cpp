#include "analysis/timeline/segments.h"

#include <algorithm>
#include <utility>

namespace kprof {
namespace {

/// When each step's work begins on the stream where it computes most. Its other streams may start long before
/// the step ahead of it is done, as they do to prefetch.
std::map<const Step*, Nanoseconds> main_starts(const CallTable& table, const Gpu& gpu) {
  struct Stream {
    Nanoseconds start;
    Total compute = 0;
  };
  std::map<const Step*, std::map<std::int64_t, Stream>> streams;
  std::map<std::int64_t, Stream>* of_step = nullptr;
  for (const Step* last = nullptr; const auto& [launch, step] : gpu.runs) {
    if (std::exchange(last, step) != step || !of_step) of_step = &streams[step];
    const Activity& activity = table.trace.activities[launch];
    Stream& stream = of_step->try_emplace(activity.stream, *activity.start).first->second;
    if (use_of(table, launch) == Use::compute) stream.compute += activity.duration;
  }
  std::map<const Step*, Nanoseconds> starts;
  for (const auto& [step, its] : streams)
    starts[step] =
        std::ranges::max_element(its, {}, [](const auto& s) { return s.second.compute; })->second.start;
  return starts;
}

/// Has an engine had no requests since the GPU finished the step before?
bool comes_after_waiting(const Segment& work, Nanoseconds finished) {
  constexpr Nanoseconds longest_scheduling = 10'000'000;
  return work.step->engine > Engine::transformers &&
         Total{work.step->start} - finished >
             std::max<Total>(Total{work.end} - work.start, longest_scheduling);
}

}  // namespace

std::vector<Segment> cut_into_segments(const CallTable& table, const Gpu& gpu) {
  std::vector<Segment> works;
  for (const auto& [step, work] : gpu.work) {
    if (step) works.push_back({work, step});
  }
  std::ranges::stable_sort(works, {}, [](const Segment& s) { return std::pair(s.step->start, s.start); });
  const bool serves = std::ranges::any_of(works, [](const Segment& s) { return is_serving(s.step->phase); });
  const auto starts =
      gpu.work.contains(nullptr) || serves ? main_starts(table, gpu) : std::map<const Step*, Nanoseconds>();

  std::vector<Segment> segments;
  Nanoseconds reached = -max_time;
  auto run = gpu.runs.begin();
  const auto take_work_outside_steps = [&](Nanoseconds before, Nanoseconds latest_start) {
    Interval work{latest_start, -max_time};
    for (; run != gpu.runs.end(); ++run) {
      const Activity& activity = table.trace.activities[run->launch];
      if (*activity.start >= before) break;
      if (!run->step) work = {std::min(work.start, *activity.start), std::max(work.end, end_of(activity))};
    }
    if (work.end <= reached) return;
    segments.push_back({{std::max(work.start, reached), work.end}});
    reached = work.end;
  };
  for (const Step* previous = nullptr; const Segment& work : works) {
    const Step& step = *work.step;
    if (starts.contains(&step)) take_work_outside_steps(starts.at(&step), work.start);
    const bool is_next = previous && previous->number != absent && previous->number == step.number - 1 &&
                         !comes_after_waiting(work, reached);
    const bool follows = is_next && segments.back().step == previous;
    Nanoseconds start = follows ? reached : std::max(reached, std::min(step.start, work.start));
    // An engine begins a step while the GPU is still at the one before, which the trace may lack.
    if (!follows && is_serving(step.phase) && starts.contains(&step) && starts.at(&step) > start) {
      const Nanoseconds first = std::max(start, work.start);
      start = starts.at(&step);
      if (first < start) segments.push_back({{first, start}});
    }
    reached = std::max({start, step.end, work.end});
    segments.push_back({{start, reached}, &step, is_next});
    previous = &step;
  }
  if (gpu.work.contains(nullptr)) take_work_outside_steps(INT64_MAX, max_time);
  return segments;
}

Use use_of(const CallTable& table, LaunchId launch) {
  if (table.launches[launch].family == Family::communication) return Use::communication;
  return table.trace.activities[launch].is_transfer() ? Use::copy : Use::compute;
}

std::vector<BusyPiece> busy_pieces(const CallTable& table, const Gpu& gpu) {
  std::vector<BusyPiece> taken;
  for (const Use use : {Use::compute, Use::communication, Use::copy}) {
    std::vector<BusyPiece> merged;
    merged.reserve(taken.size() + gpu.runs.size());
    auto next_taken = taken.begin();
    Nanoseconds reached = -max_time;  // all before this has an owner, or never will
    for (const auto& [launch, step] : gpu.runs) {
      if (use_of(table, launch) != use) continue;
      const Activity& activity = table.trace.activities[launch];
      const Nanoseconds end = end_of(activity);
      reached = std::max(reached, *activity.start);
      for (; next_taken != taken.end() && next_taken->start < end; ++next_taken) {
        if (reached < next_taken->start) merged.push_back({{reached, next_taken->start}, launch});
        merged.push_back(*next_taken);
        reached = std::max(reached, next_taken->end);
      }
      if (reached < end) merged.push_back({{std::exchange(reached, end), end}, launch});
    }
    merged.insert(merged.end(), next_taken, taken.end());
    taken = std::move(merged);
  }
  return taken;
}

}  // namespace kprof
