#include "analysis/slow_step.h"

#include <algorithm>
#include <map>

namespace kprof {
namespace {

/// By name, the time in the slow step less that in the usual one.
using Excesses = std::map<StringId, Total>;

/// Of what accounts for half of `excess`, the narrowest.
StringId culprit_among(const Excesses& excesses, Total excess) {
  std::optional<std::pair<Total, StringId>> best;
  for (const auto& [name, time] : excesses) {
    if (name != StringId::empty && 2 * time >= excess && (!best || time < best->first)) best = {time, name};
  }
  return best ? best->second : StringId::empty;
}

/// What a step spends its time on.
struct Suspects {
  Excesses ranges;
  Excesses stalls;
  Excesses work;
};

class StepReader {
 public:
  StepReader(const Analysis& analysis, const OpTree& ops, const Steps& steps, std::span<const DeviceStep> all)
      : analysis_(analysis), ops_(ops), steps_(steps), all_(all) {}

  /// Adds the step's times with that sign. Of its stalls, only those of the cause count.
  void add(const DeviceStep& step, std::optional<Use> cause, int sign, Suspects& suspects) const {
    // A step has the pause before it too.
    const Interval time{&step == all_.data() ? step.step->start : (&step - 1)->step->end, step.step->end};
    for (Index i = 0; i < std::ssize(analysis_.trace.spans); ++i) {
      if (ops_[i].kind == Span::Kind::range && time.holds(place_of(ops_[i]).time) && !steps_.is_step(i))
        suspects.ranges[ops_[i].name] += sign * Total{ops_[i].end - ops_[i].start};
    }
    for (const Stall& stall : analysis_.stalls) {
      if (stall.window == step.window && stall.cause == cause)
        suspects.stalls[!stall.culprit.empty()
                            ? const_cast<StringPool&>(analysis_.trace.strings).intern(stall.culprit)
                            : stall.source] += sign * stall.duration;
    }
    for (const Call& call : analysis_.calls) {
      if (call.window != step.window) continue;
      const bool has_op = call.status() != Status::unattributed && call.op != absent;
      suspects.work[has_op ? ops_[call.op].name : analysis_.trace.activities[call.launches.front()].name] +=
          sign * call.duration;
    }
  }

 private:
  const Analysis& analysis_;
  const OpTree& ops_;
  const Steps& steps_;
  std::span<const DeviceStep> all_;
};

}  // namespace

SlowStep explain_slow_step(const Analysis& analysis, const OpTree& ops, const Steps& steps,
                           std::span<const DeviceStep> all, const DeviceStep& slow, const DeviceStep& usual) {
  const Window& own = analysis.windows[slow.window];
  const Window& other = analysis.windows[usual.window];
  SlowStep result{.step = own.step, .length = own.length, .excess = own.length - other.length};
  for (const DeviceStep& step : all) result.length_of_all += analysis.windows[step.window].length;
  if (!analysis.is_host_only()) {
    const auto excess_of = [&](std::size_t part) { return own.time.parts[part] - other.time.parts[part]; };
    std::size_t part = 0;
    for (std::size_t i = 1; i < use_names.size(); ++i) part = excess_of(i) > excess_of(part) ? i : part;
    result.cause = static_cast<Use>(part);
    result.excess = excess_of(part);
  }

  Suspects suspects;
  const StepReader reader(analysis, ops, steps, all);
  reader.add(slow, result.cause, 1, suspects);
  reader.add(usual, result.cause, -1, suspects);
  // The host waits in some range or other while the device is busy, so there a range tells nothing.
  const bool is_busy = result.cause && *result.cause < Use::launch;
  StringId culprit = is_busy ? StringId::empty : culprit_among(suspects.ranges, result.excess);
  if (culprit == StringId::empty)
    culprit = culprit_among(is_busy || !result.cause ? suspects.work : suspects.stalls, result.excess);
  result.culprit = analysis.trace.strings[culprit];
  return result;
}

}  // namespace kprof
