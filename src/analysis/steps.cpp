#include "analysis/steps.h"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/passes.h"
#include "analysis/per_name.h"
#include "core/text.h"

namespace kprof {

std::optional<std::int64_t> step_number(std::string_view range) {
  constexpr std::array words{"profilerstep", "step", "iter", "iteration", "train_step", "training_step"};
  const std::size_t digits = range.find_last_not_of("0123456789") + 1;
  const std::string_view label = range.substr(0, digits);
  const std::string word = to_lower(label.substr(0, label.find_last_not_of(" _#:=") + 1));
  if (std::ranges::find(words, word) == words.end()) return std::nullopt;
  return parse_number<std::int64_t>(range.substr(digits));
}

// A step covers every thread of its process, since the backward pass runs on another than the one that marks
// it.
void number_steps(Analysis& analysis) {
  struct Step {
    Nanoseconds end;
    std::int64_t number;
  };
  const Trace& trace = analysis.trace;
  const PerName<std::optional<std::int64_t>> numbers(trace.strings, step_number);
  std::map<std::pair<std::int64_t, Nanoseconds>, Step> steps;  // by process and start
  for (const Span& span : trace.spans) {
    if (span.kind != Span::Kind::range) continue;
    if (const auto number = numbers[span.name]) {
      steps[{trace.threads[span.thread].process, span.start}] = {span.end, *number};
    }
  }
  for (Call& call : analysis.calls) {
    if (call.place.thread == absent) continue;
    // The op's thread, where there is one: some traces give its launch record another process id.
    const Index thread = call.op == absent ? call.place.thread : trace.spans[call.op].thread;
    const std::int64_t process = trace.threads[thread].process;
    const auto later = steps.upper_bound({process, call.place.time});
    if (later == steps.begin()) continue;
    const auto& [key, step] = *std::prev(later);
    if (key.first == process && call.place.time <= step.end) call.step = step.number;
  }
}

}  // namespace kprof
