#include "analysis/timeline/steady_steps.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "core/lists.h"
#include "core/statistics.h"

// Steps are taken out in four rounds, and those that are left are steady:
//
//     length   9   410   130   100   101   99   260   100   40
//              |    └─────┘                      |           |
//           cut off  warm-up                 slow, once   cut off

namespace kprof {
namespace {

constexpr std::size_t most_warm_up_steps = 20;
/// A program that compiles in more steps than this, all through the run, is not warming up.
constexpr std::ptrdiff_t most_late_compilations = 3;
/// A slow step is further from the median than so many median deviations.
constexpr Total outlier_deviations = 6;

using StepList = std::vector<const DeviceStep*>;

/// Of what accounts for half of `excess`, the narrowest.
std::string culprit_among(StepProfile::Times slow, const StepProfile::Times& usual, Total excess) {
  for (const auto& [name, time] : usual) slow[name] -= time;
  std::optional<std::pair<Total, std::string>> best;
  for (const auto& [name, time] : slow) {
    if (!name.empty() && 2 * time >= excess && (!best || time < best->first)) best = {time, name};
  }
  return best ? best->second : "";
}

/// What `slow` has more of than `usual`.
SlowStep explain_slow_step(StepProfile slow, StepProfile usual) {
  const Window& own = slow.window;
  SlowStep result{.step = own.step, .length = own.length, .excess = own.length - usual.window.length};
  if (!slow.is_on_host) {
    WallTime excess = own.time;
    for (std::size_t i = 0; i < excess.parts.size(); ++i) excess.parts[i] -= usual.window.time.parts[i];
    result.cause = static_cast<Use>(std::ranges::max_element(excess.parts) - excess.parts.begin());
    result.excess = excess[*result.cause];
  }

  // The host waits in some range or other while the device is busy, so there a range tells nothing.
  const bool is_busy = result.cause && *result.cause < Use::launch;
  if (!is_busy) result.culprit = culprit_among(slow.ranges, usual.ranges, result.excess);
  if (!result.culprit.empty()) return result;
  result.culprit = is_busy || !result.cause ? culprit_among(slow.work, usual.work, result.excess)
                                            : culprit_among(slow.stalls[*result.cause],
                                                            usual.stalls[*result.cause], result.excess);
  return result;
}

class StepJudge {
 public:
  StepJudge(std::span<const DeviceStep> all, const std::function<StepProfile(const DeviceStep&)>& profile,
            JudgedSteps& result)
      : all_(all), profile_(profile), result_(result) {}

  void run(bool is_cut_short) {
    if (all_.size() > 1) flag_fragments();
    if (is_cut_short) flag_lost_end();
    StepList kept = transformed(all_, [](const DeviceStep& step) { return &step; });
    keep_unless_all(kept, [&](const DeviceStep* step) { return !window(step).is_whole(); });
    take_compilation(kept);
    // A larger batch rightly takes longer, so a step that decodes is judged among those of about its size.
    std::map<std::uint64_t, StepList> by_size;
    for (const DeviceStep* step : kept)
      by_size[std::bit_width(static_cast<std::uint64_t>(window(step).decode_tokens.value_or(0)))].push_back(
          step);
    for (StepList& alike : std::views::values(by_size)) {
      if (alike.front() == kept.front()) take_warm_up(alike);
      take_outliers(alike);
      for (const DeviceStep* step : alike) window(step).is_steady = true;
    }
  }

 private:
  Window& window(const DeviceStep* step) const { return result_.windows[step->window]; }

  std::vector<Total> lengths_of(std::span<const DeviceStep* const> steps) const {
    return transformed(steps, [&](const DeviceStep* step) { return window(step).length; });
  }

  /// Takes out the steps that are unfit, and returns them, unless that would leave none.
  static StepList keep_unless_all(StepList& steps, const std::function<bool(const DeviceStep*)>& is_unfit) {
    if (std::ranges::all_of(steps, is_unfit)) return {};
    StepList unfit = filtered(steps, std::cref(is_unfit));
    std::erase_if(steps, is_unfit);
    return unfit;
  }

  /// Profiling can begin or end in the middle of a step. That step has fewer launches than any other: a tenth
  /// fewer if they are one end of its neighbour's, and otherwise hardly any.
  bool is_fragment(const DeviceStep& step, bool is_part_of_neighbour) const {
    std::size_t fewest = SIZE_MAX;
    for (const DeviceStep& other : all_.size() > 2 ? all_.subspan(1, all_.size() - 2) : all_) {
      if (&other != &step) fewest = std::min(fewest, other.launches);
    }
    return is_part_of_neighbour ? 10 * step.launches < 9 * fewest
                                : all_.size() > 2 && 10 * step.launches < fewest;
  }

  void flag_fragments() {
    const DeviceStep& last = all_.back();
    const DeviceStep& first = all_.front();
    const auto is_prefix = [](auto&& a, auto&& b) { return std::ranges::mismatch(a, b).in1 == a.end(); };
    const bool is_head = is_prefix(last.names, all_[all_.size() - 2].names);
    const bool is_tail = is_prefix(std::views::reverse(first.names), std::views::reverse(all_[1].names));
    window(&last).is_cut_off = is_fragment(last, is_head);
    window(&first).is_cut_off = is_fragment(first, is_tail);
  }

  /// The end of a file holds the ends of several threads and streams, so more than one step may have
  /// suffered.
  void flag_lost_end() {
    const std::size_t usual = all_.size() > 1 ? median(transformed(all_, &DeviceStep::launches)) : SIZE_MAX;
    for (const DeviceStep& step : std::views::reverse(all_)) {
      if (step.launches >= usual) break;
      window(&step).is_cut_off = true;
    }
  }

  void take_compilation(StepList& steps) const {
    const auto compiles = [](const DeviceStep* step) { return step->compiles; };
    const std::ptrdiff_t count = std::ranges::count_if(steps, compiles);
    const bool are_first = std::ranges::is_partitioned(steps, compiles) && 2 * count <= std::ssize(steps);
    if (count > most_late_compilations && !are_first) return;
    for (const DeviceStep* step : keep_unless_all(steps, compiles)) window(step).is_warm_up = true;
  }

  /// The first steps are warm-up if each is clearly slower than those that follow, rare spikes aside. One
  /// later step shows no spread, so it takes more to be clearly slower than that.
  void take_warm_up(StepList& steps) const {
    for (std::size_t count = std::min(steps.size() / 2, most_warm_up_steps); count > 0; --count) {
      std::vector<Total> later = lengths_of(std::span(steps).subspan(count));
      const Total usual = median(later);
      const Total first = std::ranges::min(lengths_of(std::span(steps).first(count)));
      const auto is_spike = [&](Total length) { return length > 2 * usual; };
      const auto repeats_first = [&](Total time) { return 2 * time < 3 * first && 2 * first < 3 * time; };
      const std::ptrdiff_t alike =
          std::ranges::any_of(later, repeats_first) ? std::ssize(steps) - std::ssize(later) : 0;
      if (are_rare(std::ranges::count_if(later, is_spike) + alike, std::ssize(later) + alike))
        std::erase_if(later, is_spike);
      const Total limit =
          later.size() == 1 ? 2 * usual : std::max(usual * 5 / 4, std::ranges::max(later) * 11 / 10);
      if (first <= limit) continue;

      for (const DeviceStep* step : std::span(steps).first(count)) window(step).is_warm_up = true;
      steps.erase(steps.begin(), steps.begin() + static_cast<std::ptrdiff_t>(count));
      return;
    }
  }

  /// Too few to tell anything about the spread of the later steps.
  static bool are_rare(std::ptrdiff_t slow, std::ptrdiff_t steps) {
    return (slow <= 2 && 3 * slow <= steps) || 10 * slow < steps;
  }

  /// A slow step takes half as long again as the median one, and is far outside the others' spread. Of two
  /// steps, it takes twice as long as the other.
  void take_outliers(StepList& steps) {
    if (steps.size() < 2) return;
    StepList by_length = steps;
    std::ranges::stable_sort(by_length, {}, [&](const DeviceStep* step) { return window(step).length; });
    const std::size_t middle = (steps.size() - 1) / 2;
    const DeviceStep* usual = by_length[middle];
    const Total length = window(usual).length;
    std::vector<Total> deviations = lengths_of(steps);
    for (Total& each : deviations) each = std::max(each - length, length - each);
    std::ranges::sort(deviations);
    const Total limit =
        length + std::max(steps.size() == 2 ? length : length / 2, outlier_deviations * deviations[middle]);

    const auto is_slow = [&](const DeviceStep* step) { return window(step).length > limit; };
    const StepList slow = filtered(by_length, is_slow);
    if (slow.empty()) return;
    for (const DeviceStep* step : slow) window(step).is_slow = true;

    const StepProfile usual_profile = profile_(*usual);
    SlowStep& slowest =
        result_.slowest.emplace_back(explain_slow_step(profile_(*slow.back()), usual_profile));
    for (const DeviceStep& step : all_) slowest.length_of_all += window(&step).length;

    // Slow steps that come again and again are part of the run, as when a loader's workers fall behind, or
    // every sixteenth micro-batch has the optimizer's step.
    if (3 * slow.size() > steps.size() || slow.size() > 2 || (slow.front()->updates && !usual->updates))
      return;
    if (slow.size() == 2 &&
        have_one_cause(explain_slow_step(profile_(*slow.front()), usual_profile), slowest))
      return;
    std::erase_if(steps, is_slow);
  }

  static bool have_one_cause(const SlowStep& a, const SlowStep& b) {
    const bool is_busy = a.cause && *a.cause < Use::launch;
    return a.cause == b.cause && (is_busy || (!a.culprit.empty() && a.culprit == b.culprit));
  }

  std::span<const DeviceStep> all_;
  const std::function<StepProfile(const DeviceStep&)>& profile_;
  JudgedSteps& result_;
};

}  // namespace

StepProfile profile_of(const Analysis& analysis, const DeviceStep& step) {
  const Trace& trace = analysis.trace;
  StepProfile profile{analysis.windows[step.window], analysis.is_host_only()};
  for (const SpanId id : trace.spans.ids()) {
    const Span& span = trace.spans[id];
    if (span.kind == Span::Kind::range && step.on_host.holds(place_of(span).time) &&
        !analysis.step_ranges.contains(id))
      profile.ranges[std::string(trace.name_of(id))] += span.end - span.start;
  }
  for (const Stall& stall : analysis.stalls) {
    if (stall.window == step.window)
      profile.stalls[stall.cause][stall.culprit.empty() ? stall.source : stall.culprit] += stall.duration;
  }
  for (const Call& call : analysis.calls) {
    if (call.window != step.window) continue;
    const StringId name = call.has_own_op() ? call.op_name : trace.activities[call.launches.front()].name;
    profile.work[std::string(trace.strings[name])] += call.duration;
  }
  return profile;
}

RunFacts facts_of(const Analysis& analysis) {
  return {analysis.is_host_only(), analysis.trace.rank.has_value(),
          analysis.diagnostics.count(Anomaly::cut_short) > 0};
}

ByWindow<Window> guess_steady(ByWindow<Window> windows, RunFacts facts) {
  const bool has_steps = std::ranges::any_of(windows, [](const Window& w) { return w.step != absent; });
  // A rank's helper, such as its data loader, must not pass for one long step of that rank.
  const bool is_helper =
      facts.is_host_only && facts.has_rank && std::ranges::none_of(windows, &Window::has_host_collectives);
  for (Window& window : windows) {
    const bool stands_for_a_step = !has_steps && window.phase == Phase::none && !window.is_margin;
    window.is_steady = stands_for_a_step ? !is_helper : window.step != absent && window.is_whole();
    window.is_cut_off = stands_for_a_step && facts.is_cut_short;
  }
  return windows;
}

JudgedSteps judge_steps(ByWindow<Window> windows, std::span<const DeviceStep> steps, RunFacts facts,
                        const std::function<StepProfile(const DeviceStep&)>& profile) {
  JudgedSteps result{guess_steady(std::move(windows), facts)};
  const auto device_of = [&](const DeviceStep& step) {
    return std::pair(result.windows[step.window].process, result.windows[step.window].device);
  };
  while (!steps.empty()) {
    const auto end = std::ranges::upper_bound(steps, device_of(steps.front()), {}, device_of);
    // Each prompt has a length of its own, so a step that has one cannot be judged by the others.
    std::vector<DeviceStep> alike;
    for (const DeviceStep& step : std::span(steps.begin(), end)) {
      Window& window = result.windows[step.window];
      const bool has_prompt = window.phase == Phase::prefill || window.phase == Phase::mixed;
      window.is_steady = has_prompt && window.is_whole();
      if (!has_prompt) alike.push_back(step);
    }
    if (!alike.empty()) StepJudge(alike, profile, result).run(facts.is_cut_short);
    steps = {end, steps.end()};
  }
  return result;
}

}  // namespace kprof
