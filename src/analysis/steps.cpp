#include "analysis/steps.h"

#include <algorithm>
#include <functional>

#include "analysis/per_name.h"
#include "core/step_label.h"

namespace kprof {

Steps::Steps(const Trace& trace) {
  const PerName<std::optional<std::int64_t>> numbers(trace.strings, step_number);
  const auto is_the_profilers = [&](Index i) {
    return trace.strings[trace.spans[i].name].starts_with("ProfilerStep");
  };
  std::vector<Index> named;
  for (Index i = 0; i < std::ssize(trace.spans); ++i) {
    if (trace.spans[i].kind == Span::Kind::range && numbers[trace.spans[i].name]) named.push_back(i);
  }
  if (std::ranges::any_of(named, is_the_profilers)) std::erase_if(named, std::not_fn(is_the_profilers));
  std::ranges::sort(named, {}, [&](Index i) { return std::pair(trace.spans[i].start, -trace.spans[i].end); });
  for (const Index i : named) {
    const Span& span = trace.spans[i];
    const std::int64_t process = trace.threads[span.thread].process;
    const Step* outer = at(process, place_of(span).time);
    if (outer && outer->number != *numbers[span.name] && !is_the_profilers(i)) continue;
    spans_.insert(i);
    if (!outer || outer->end < span.end)
      steps_[{process, span.start}] = {span.start, span.end, *numbers[span.name]};
  }
}

const Steps::Step* Steps::at(std::int64_t process, Nanoseconds time) const {
  const auto later = steps_.upper_bound({process, time});
  if (later == steps_.begin()) return nullptr;
  const auto& [key, step] = *std::prev(later);
  return key.first == process && time <= step.end ? &step : nullptr;
}

}  // namespace kprof
