#include <algorithm>
#include <map>

#include "analysis/passes.h"
#include "analysis/timeline/collective_time.h"
#include "analysis/timeline/idle_causes.h"
#include "analysis/timeline/segments.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// All that one phase does in no step shares a window.
std::pair<const Step*, Phase> window_key(const Step* step) {
  return {step && step->number != absent ? step : nullptr, step ? step->phase : Phase::none};
}

class TimelineBuilder {
 public:
  TimelineBuilder(const CallTable& table, const Steps& steps, Interval owned)
      : table_(table), trace_(table.trace), steps_(steps), owned_(owned) {}

  Timeline run(const OpTree& ops, const std::vector<LostLaunch>& lost, const Handover& before) && {
    place_calls();
    count_lost_launches(lost);
    timeline_.end_of_start_up =
        before.end_of_start_up > -max_time ? before.end_of_start_up : end_of_start_up();
    IdleExplainer idle(table_, ops, steps_, lost, timeline_);
    for (const auto& [key, gpu] : gpus_) {
      const std::vector<Segment> segments = cut_into_segments(table_, gpu);
      divide_time(gpu, segments, idle);
      list_steps(gpu, segments);
    }
    find_peak_memory();
    timeline_.windows = with_collective_times(std::move(timeline_.windows), table_, timeline_.calls);
    return std::move(timeline_);
  }

 private:
  /// Can several stretches each have a part of it?
  bool is_shared(const Step* step) const {
    const auto is_cut_at = [&](Nanoseconds time) { return step->start < time && time < step->end; };
    return !step || (step->number == absent && (is_cut_at(owned_.start) || is_cut_at(owned_.end + 1)));
  }

  /// The window of a step, or of all that a phase does in no step. `time` tells whether work outside steps is
  /// in a margin.
  WindowId window_of(const Gpu& gpu, const Step* step, Nanoseconds time) {
    Window window{gpu.process, gpu.device};
    window.is_margin = !owned_.holds(is_shared(step) ? time : step->start);
    if (step && !window.is_margin) std::tie(window.step, window.phase) = std::pair(step->number, step->phase);
    if (is_serving(window.phase)) {
      const auto& [prefill, decode] = step->batch;
      window.prefill_tokens = prefill.tokens;
      window.decode_tokens = decode.tokens;
      window.speculates = decode.count > 0 && decode.tokens > decode.count;
    }
    return cached(windows_, {&gpu, window.step == absent ? nullptr : step, window.phase, window.is_margin},
                  [&] { return timeline_.windows.add(window); });
  }

  void place_calls() {
    // Most calls are in the window of the one before, so it is kept at hand.
    std::tuple<const Gpu*, const Step*, bool> last;
    WindowId window = absent;
    Interval* work = nullptr;
    for (const CallId id : table_.calls.ids()) {
      const Call& call = table_.calls[id];
      const Step* step = step_of_call_[id] = steps_.at({table_.thread_of(call), call.place.time});
      const Nanoseconds time = table_.time_of(call);
      for (const LaunchId launch : call.launches) {
        const Activity& activity = trace_.activities[launch];
        const std::pair device(activity.process, activity.device);
        Gpu& gpu = gpus_.try_emplace(device, activity.process, activity.device).first->second;
        if (const std::tuple now(&gpu, step, owned_.holds(time)); std::exchange(last, now) != now) {
          window = window_of(gpu, step, time);
          work = &gpu.work.try_emplace(step, max_time, -max_time).first->second;
        }
        if (launch == call.launches.front())
          timeline_.calls[id] = {window, step ? step->phase : Phase::none, step ? step->number : absent};
        if (!activity.start || table_.launches[launch].is_garbled) continue;
        gpu.runs.push_back({launch, step});
        *work = {std::min(work->start, *activity.start), std::max(work->end, end_of(activity))};
      }
      if (timeline_.windows[timeline_.calls[id].window].is_margin) continue;
      timeline_.own_work.launches += std::ssize(call.launches);
      timeline_.own_work.duration += call.duration;
    }
    for (auto& [key, gpu] : gpus_) {
      if (!std::ranges::is_sorted(gpu.runs, {}, &Gpu::Run::launch))
        std::ranges::sort(gpu.runs, {}, &Gpu::Run::launch);
    }
  }

  /// A lost launch does not tell its device, so it counts on each that its process uses in that step.
  void count_lost_launches(const std::vector<LostLaunch>& lost) {
    for (const auto& [place, done_by] : lost) {
      if (place.thread == absent) continue;
      const Step* step = steps_.at(place);
      for (const auto& [key, gpu] : gpus_) {
        const bool is_its_own = gpu.process == absent || gpu.process == trace_.process_of(place.thread);
        if (is_its_own && gpu.work.contains(step))
          ++timeline_.windows[window_of(gpu, step, place.time)].lost_launches;
      }
    }
    if (table_.is_host_only()) return;
    for (const LaunchId id : table_.launches.ids()) {
      if (table_.launches[id].is_garbled && trace_.activities[id].record == absent)
        ++timeline_.windows[timeline_.calls[table_.launches[id].call].window].lost_launches;
    }
  }

  Nanoseconds end_of_start_up() const {
    const auto first = std::ranges::find_if(table_.launches, is_matrix_work, &Launch::family);
    const auto is_step = [](const Window& window) { return window.step != absent; };
    if (std::ranges::any_of(timeline_.windows, is_step) || first == table_.launches.end()) return -max_time;
    return trace_.activities[table_.launches.id_of(*first)].start.value_or(-max_time);
  }

  /// Work outside steps may reach into the margins. Stretches share it out at the start of a launch, so that
  /// no gap is cut in two.
  Interval owned_on(const Gpu& gpu) const {
    const auto start_of = [&](const Gpu::Run& run) { return *trace_.activities[run.launch].start; };
    const auto next_start = [&](Nanoseconds time) {
      const auto run = std::ranges::lower_bound(gpu.runs, time, {}, start_of);
      return time == -max_time || run == gpu.runs.end() ? time : start_of(*run);
    };
    return {next_start(owned_.start), owned_.end == max_time ? max_time : next_start(owned_.end + 1)};
  }

  void divide_time(const Gpu& gpu, const std::vector<Segment>& segments, IdleExplainer& idle) {
    pieces_ = table_.is_host_only() ? std::vector<BusyPiece>() : busy_pieces(table_, gpu);
    next_piece_ = 0;
    for (const BusyPiece& piece : pieces_) timeline_.launches[piece.launch].exposed += piece.length();

    const Interval own = owned_on(gpu);
    for (const Segment& segment : segments) {
      if (!is_shared(segment.step)) {
        fill_window(gpu, segment, segment.step->start, idle);
        continue;
      }
      const Nanoseconds from = std::clamp(own.start, segment.start, segment.end);
      const Nanoseconds to = std::clamp(own.end, from, segment.end);
      if (segment.start < from)
        fill_window(gpu, {{segment.start, from}, segment.step}, owned_.start - 1, idle);
      if (from < to) fill_window(gpu, {{from, to}, segment.step}, owned_.start, idle);
      if (to < segment.end) fill_window(gpu, {{to, segment.end}, segment.step}, owned_.end + 1, idle);
    }
  }

  /// `time` is as for `window_of`.
  void fill_window(const Gpu& gpu, const Segment& segment, Nanoseconds time, IdleExplainer& idle) {
    const WindowId window = window_of(gpu, segment.step, time);
    if (!has_clock_) return;
    timeline_.windows[window].length += segment.length();
    if (table_.is_host_only()) return;

    for (Nanoseconds now = segment.start; now < segment.end;) {
      while (next_piece_ < pieces_.size() && pieces_[next_piece_].end <= now) ++next_piece_;
      const BusyPiece* piece = next_piece_ < pieces_.size() ? &pieces_[next_piece_] : nullptr;
      if (piece && piece->start <= now) {
        const Nanoseconds until = std::min(piece->end, segment.end);
        timeline_.windows[window].time[use_of(table_, piece->launch)] += until - std::exchange(now, until);
        continue;
      }
      const Nanoseconds until = piece ? std::min(piece->start, segment.end) : segment.end;
      idle.explain({{std::exchange(now, until), until},
                    window,
                    piece ? piece->launch : absent,
                    next_piece_ == 0 ? absent : pieces_[next_piece_ - 1].launch,
                    piece && is_of_step(piece->launch, gpu, segment.step)});
    }
  }

  /// Is its call in that step's window, margins aside?
  bool is_of_step(LaunchId launch, const Gpu& gpu, const Step* step) const {
    const CallId call = table_.launches[launch].call;
    const Window& window = timeline_.windows[timeline_.calls[call].window];
    return window_key(step_of_call_[call]) == window_key(step) && window.device == gpu.device &&
           window.process == gpu.process;
  }

  void list_steps(const Gpu& gpu, const std::vector<Segment>& segments) {
    std::vector<DeviceStep>& steps = timeline_.steps;
    const std::size_t first = steps.size();
    std::map<const Step*, std::size_t> positions;
    const Step* previous = nullptr;
    for (const Segment& segment : segments) {
      const Step* step = segment.step;
      if (!step || step->number == absent) continue;
      const Nanoseconds since = previous ? previous->end : step->start;
      previous = step;
      timeline_.step_ends[gpu.process].emplace(step->end, segment.follows);
      if (!owned_.holds(step->start)) continue;
      positions[step] = steps.size();
      steps.push_back({window_of(gpu, step, step->start),
                       {since, step->end},
                       step->start,
                       segment.start,
                       segment.follows,
                       step->compiles,
                       step->updates});
    }
    const PerName<std::size_t> hashes(trace_.strings, std::hash<std::string_view>());
    auto position = positions.end();
    for (const auto& [launch, step] : gpu.runs) {
      if (position == positions.end() || position->first != step) position = positions.find(step);
      if (position == positions.end()) continue;
      DeviceStep& listed = steps[position->second];
      ++listed.launches;
      if (position->second < first + 2 || position->second + 2 >= steps.size())
        listed.names.push_back(hashes[trace_.activities[launch].name]);
    }
  }

  /// The allocator works on the host, so a sample belongs to the step that the host was in.
  void find_peak_memory() {
    if (trace_.memory.empty()) return;
    using StepsByEnd = std::map<Nanoseconds, std::pair<const Gpu*, const Step*>>;
    std::map<std::int64_t, StepsByEnd> steps;  // by device
    std::map<std::int64_t, const Gpu*> outside_steps;
    for (const auto& [key, gpu] : gpus_) {
      for (const auto& [step, work] : gpu.work) {
        if (step) steps[gpu.device][step->end] = {&gpu, step};
        if (!step) outside_steps[gpu.device] = &gpu;
      }
    }
    for (const MemoryEvent& sample : trace_.memory) {
      if (sample.device == absent) continue;
      const auto later = steps[sample.device].lower_bound(sample.time);
      const bool is_in_step =
          later != steps[sample.device].end() && later->second.second->start <= sample.time;
      if (!is_in_step && !outside_steps.contains(sample.device)) continue;
      const WindowId id = is_in_step ? window_of(*later->second.first, later->second.second, sample.time)
                                     : window_of(*outside_steps[sample.device], nullptr, sample.time);
      Window& window = timeline_.windows[id];
      window.peak_allocated = std::max(window.peak_allocated, sample.allocated);
      window.peak_reserved = std::max(window.peak_reserved, sample.reserved);
    }
  }

  const CallTable& table_;
  const Trace& trace_;
  const Steps& steps_;
  const Interval owned_;
  // In a format without start times, those of ranges only tell their order.
  const bool has_clock_ = trace_.activities.empty() || trace_.activities.back().start ||
                          trace_.diagnostics.count(Anomaly::missing_time) > 0;
  Timeline timeline_{ByCall<CallStep>(table_.calls.size()),
                     ByLaunch<LaunchTime>(table_.is_host_only() ? 0 : table_.launches.size())};
  ByCall<const Step*> step_of_call_ = ByCall<const Step*>(table_.calls.size());
  std::map<std::pair<std::int64_t, std::int64_t>, Gpu> gpus_;  // by process and device
  std::map<std::tuple<const Gpu*, const Step*, Phase, bool>, WindowId> windows_;
  std::vector<BusyPiece> pieces_;  // of the device whose time is being divided
  std::size_t next_piece_ = 0;
};

}  // namespace

Timeline build_timeline(const CallTable& table, const OpTree& ops, const Steps& steps,
                        const std::vector<LostLaunch>& lost, Interval owned, const Handover& before) {
  return TimelineBuilder(table, steps, owned).run(ops, lost, before);
}

}  // namespace kprof
