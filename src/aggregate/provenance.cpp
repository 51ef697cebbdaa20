#include "aggregate/provenance.h"

#include <algorithm>
#include <set>

#include "core/step_label.h"

namespace kprof {

void Provenance::extend(const Provenance& later) {
  if (!start) start = later.start;
  end = std::max(end, later.end);
  if (first_step == absent || (later.first_step != absent && later.first_step < first_step))
    first_step = later.first_step;
  last_step = std::max(last_step, later.last_step);
  if (launches == 0) device = later.device;
  launches += later.launches;
  duration += later.duration;
}

Provenance provenance_of(const Source& source) {
  const Analysis& analysis = source.analysis;
  const Trace& trace = analysis.trace;
  Provenance result{.command_start = trace.command_start};
  result.launches = analysis.own_work.launches;
  result.duration = analysis.own_work.duration;
  if (!trace.activities.empty()) result.device = trace.activities.front().device;
  // Only the numbers that the program gave its steps go on from one of its files to the next.
  std::set<std::int64_t> numbers;
  for (const Span& span : trace.spans) {
    if (span.kind == Span::Kind::range)
      numbers.insert(step_number(trace.strings[span.name]).value_or(absent));
  }
  for (const Window& window : analysis.windows) {
    if (window.step == absent || !numbers.contains(window.step)) continue;
    result.first_step = result.first_step == absent ? window.step : std::min(result.first_step, window.step);
    result.last_step = std::max(result.last_step, window.step);
  }

  Nanoseconds end = trace.origin.value_or(0);
  for (const Span& span : trace.spans) end = std::max(end, span.end);
  if (trace.activities.empty() && !trace.memory.empty()) end = std::max(end, trace.memory.back().time);
  if (!trace.activities.empty()) end = std::max(end, trace.activities.back().start.value_or(end));
  const auto unix_time = [&](Nanoseconds time) {
    return static_cast<Nanoseconds>(std::clamp<Total>(Total{trace.epoch} + time, -max_time, max_time));
  };
  if (trace.origin) {
    result.start = unix_time(*trace.origin);
    result.end = unix_time(end);
  }
  return result;
}

}  // namespace kprof
