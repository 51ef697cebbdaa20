#include <algorithm>

#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "analysis/timeline/segments.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// The whole steps before a stretch that are read with it.
constexpr std::ptrdiff_t margin_steps = 2;
/// Without steps, each margin has so small a part of the calls.
constexpr std::size_t margin_divisor = 8;

/// From when the host began a call until the last of it was done, on the host or on a device.
Interval extent_of(const CallTable& table, const Call& call) {
  Interval extent{table.time_of(call), table.time_of(call)};
  if (call.attribution == Attribution::launch)
    extent = {table.trace.spans[call.op].start, table.trace.spans[call.op].end};
  for (const LaunchId id : call.launches) {
    const Activity& activity = table.trace.activities[id];
    if (activity.start && !table.launches[id].is_garbled) extent.end = std::max(extent.end, end_of(activity));
  }
  return extent;
}

/// The start of the first call that is not done before a moment, or else that moment.
Nanoseconds start_of_pending(const CallTable& table, Nanoseconds moment) {
  Nanoseconds start = moment;
  if (table.is_host_only()) {
    // Each op is a call there, and spans are much less to read.
    for (const Span& op : table.trace.spans) {
      if (op.kind == Span::Kind::op && op.end >= moment) start = std::min(start, op.start);
    }
    return start;
  }
  for (const Call& call : table.calls) {
    if (const Interval extent = extent_of(table, call); extent.end >= moment)
      start = std::min(start, extent.start);
  }
  return start;
}

/// The step that begins at the cut is whole, and so is in the margin. The last one may not be.
std::optional<Handover> cut_between_steps(const CallTable& table, std::span<const Step> steps,
                                          Nanoseconds latest) {
  std::ptrdiff_t next = std::ssize(steps) - 2;
  while (next >= 0 && (steps[next].start > latest || steps[next].end >= table.trace.excerpt->end)) --next;
  if (next < margin_steps) return std::nullopt;

  const Nanoseconds pending = start_of_pending(table, steps[next].start);
  std::ptrdiff_t first = next - margin_steps;
  while (first > 0 && steps[first].end > pending) --first;
  return Handover{
      .margin_start = std::min(steps[first].start, pending),
      .start = steps[next].start,
      .step = steps[next].number,
      .anchor = StepAnchor{std::max(steps[first].start, steps[first].end - 1), steps[first].number}};
}

std::optional<Handover> cut_between_calls(const CallTable& table, Nanoseconds latest) {
  auto times = transformed(table.calls, [&](const Call& call) { return table.time_of(call); });
  std::ranges::sort(times);
  const auto margin = static_cast<std::ptrdiff_t>(times.size() / margin_divisor) + 1;
  const std::ptrdiff_t next = std::ranges::upper_bound(times, latest) - times.begin() - margin;
  if (next < 2 * margin) return std::nullopt;
  return Handover{.margin_start = std::min(times[next - margin], start_of_pending(table, times[next])),
                  .start = times[next]};
}

}  // namespace

std::optional<Handover> choose_cut(const CallTable& table, const Steps& steps, const Handover& before) {
  const Excerpt& excerpt = *table.trace.excerpt;
  // What the host did after the excerpt could run beside any call that is not done by then.
  const Nanoseconds latest = start_of_pending(table, excerpt.end);
  std::span<const Step> found = steps.as_found();
  while (before.anchor && !found.empty() && found.front().end < before.anchor->time) found = found.subspan(1);

  const bool has_steps = excerpt.has_step_marks || excerpt.has_updates || !excerpt.main_module.empty();
  std::optional<Handover> next = cut_between_steps(table, found, latest);
  if ((!next || next->start <= before.start) && (!has_steps || excerpt.is_too_long)) {
    // A pause between steps, such as a long evaluation, can be cut as a trace without steps is.
    next = cut_between_calls(table, latest);
    if (!next || (!found.empty() && found.back().end >= next->margin_start)) return std::nullopt;
    next->anchor = found.empty() ? before.anchor : StepAnchor{found.back().end, found.back().number};
  }
  if (!next || next->start <= before.start) return std::nullopt;
  next->most_lead = steps.most_lead();
  return next;
}

}  // namespace kprof
