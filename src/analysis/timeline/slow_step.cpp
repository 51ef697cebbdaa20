#include "analysis/timeline/slow_step.h"

namespace kprof {
namespace {

/// Of what accounts for half of `excess`, the narrowest.
std::string culprit_among(StepProfile::Times slow, const StepProfile::Times& usual, Total excess) {
  for (const auto& [name, time] : usual) slow[name] -= time;
  std::optional<std::pair<Total, std::string>> best;
  for (const auto& [name, time] : slow) {
    if (!name.empty() && 2 * time >= excess && (!best || time < best->first)) best = {time, name};
  }
  return best ? best->second : "";
}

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
    const bool has_op = call.status() != Status::unattributed && call.op != absent;
    const StringId name = has_op ? trace.spans[call.op].name : trace.activities[call.launches.front()].name;
    profile.work[std::string(trace.strings[name])] += call.duration;
  }
  return profile;
}

SlowStep explain_slow_step(StepProfile slow, StepProfile usual) {
  const Window& own = slow.window;
  SlowStep result{.step = own.step, .length = own.length, .excess = own.length - usual.window.length};
  if (!slow.is_on_host) {
    const auto excess_of = [&](std::size_t part) {
      return own.time.parts[part] - usual.window.time.parts[part];
    };
    std::size_t part = 0;
    for (std::size_t i = 1; i < use_names.size(); ++i) part = excess_of(i) > excess_of(part) ? i : part;
    result.cause = static_cast<Use>(part);
    result.excess = excess_of(part);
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

}  // namespace kprof
