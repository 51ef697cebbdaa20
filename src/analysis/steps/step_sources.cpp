#include "analysis/steps/step_sources.h"

#include <algorithm>

#include "core/hlo_arguments.h"
#include "core/statistics.h"
#include "core/step_label.h"

namespace kprof {
namespace {

/// Each of XLA's ops has a span of its module, which is no call of that.
bool only_labels_op(const OpTree& ops, const Span& module) {
  const SpanId op = ops.innermost(Span::Kind::op, place_of(module));
  return op != absent && ops.name_of(op).starts_with(hlo_op_prefix);
}

/// The calls of each module that no other module calls. Checkpointing's calls in the backward pass are none.
std::map<StringId, std::vector<Interval>> outermost_modules(const OpTree& ops, const TrainingLoop& loop) {
  std::map<StringId, std::vector<Interval>> calls;
  for (const ThreadId thread : loop.threads) {
    for (const SpanId module : ops.in_order(Span::Kind::module, thread)) {
      const Span& span = ops[module];
      if (ops.parent(module) == absent && !any_holds(loop.backward, place_of(span).time) &&
          !only_labels_op(ops, span))
        calls[span.name].push_back({span.start, span.end});
    }
  }
  for (auto& [name, intervals] : calls) join_overlaps(intervals);
  return calls;
}

Total time_in(const std::vector<Interval>& intervals) {
  Total sum = 0;
  for (const Interval& interval : intervals) sum += interval.end - interval.start;
  return sum;
}

/// What comes before the first product of a forward pass takes less than this.
constexpr Nanoseconds shortest_loading = 50'000'000;

std::optional<Interval> loading_of(const CallTable& table, const OpTree& ops,
                                   std::span<const Call* const> calls) {
  const auto multiplies = [&](LaunchId i) { return is_matrix_work(table.launches[i].traits.family); };
  const auto first = std::ranges::find_if(calls, [&](const Call* call) {
    return is_matrix_work(ops.family_of(call->op)) || std::ranges::any_of(call->launches, multiplies);
  });
  if (first == calls.end()) return std::nullopt;
  Nanoseconds end = (*first)->place.time;
  for (const Span::Kind kind : {Span::Kind::op, Span::Kind::module}) {
    if (const SpanId span = ops.innermost(kind, (*first)->place); span != absent)
      end = std::min(end, ops[ops.outermost(span)].start);
  }
  Total bytes_before = 0;
  Total calls_before = 0;
  Total computed_before = 0;
  Total computed = 0;
  for (const Call* call : calls) {
    const Activity& activity = table.trace.activities[call->launches.front()];
    if (call->place.time < end) {
      ++calls_before;
      bytes_before += std::max<std::int64_t>(activity.bytes, 0);
    }
    if (activity.kind != Activity::Kind::kernel && activity.kind != Activity::Kind::graph) continue;
    computed += call->duration;
    if (call->place.time < end) computed_before += call->duration;
  }
  const Nanoseconds start = calls.front()->place.time;
  const bool makes_weights = bytes_before >= 1'000'000 || calls_before >= 100;
  if (!makes_weights || end - start < shortest_loading || 2 * computed_before > computed) return std::nullopt;
  return Interval{start, end - 1};
}

}  // namespace

std::vector<Step> steps_of_ranges(const OpTree& ops, std::span<const SpanId> ranges, bool are_numbered,
                                  std::set<SpanId>& used) {
  std::vector<Step> steps;
  std::optional<std::int64_t> last_label;
  for (const SpanId range : ranges) {
    const Span& span = ops[range];
    const std::optional<std::int64_t> label = are_numbered ? step_number(ops.name_of(range)) : std::nullopt;
    if (!steps.empty() && place_of(span).time <= steps.back().end) {
      // Another thread's mark of the same step belongs to it. A micro-batch is a plain range.
      if (label != last_label && !ops.name_of(range).starts_with(profiler_step_prefix)) continue;
      steps.back().end = std::max(steps.back().end, span.end);
    } else {
      steps.push_back({{span.start, span.end}, label.value_or(0)});
      last_label = label;
    }
    used.insert(range);
  }
  return steps;
}

std::vector<Step> steps_of_optimizer(const OpTree& ops, const TrainingLoop& loop) {
  if (loop.updates.empty()) return {};
  // Step 0 begins with the first call of a module, which leaves the model's construction out of it.
  Nanoseconds start = max_time;
  for (const auto& [name, calls] : outermost_modules(ops, loop)) start = std::min(start, calls.front().start);
  start =
      start > loop.updates.front().end ? loop.lifetime.start : std::min(start, loop.updates.front().start);

  std::vector<Step> steps;
  for (const Interval& update : loop.updates) {
    const auto has_new = [&](const std::vector<Interval>& passes) {
      return passes.empty() || !starting_in(passes, {start, update.end}).empty();
    };
    if (has_new(loop.backward) &&
        (steps.empty() || has_new(loop.forward) || !any_holds(loop.backward, update.start))) {
      steps.push_back({{start, update.end}, 0});
    } else if (!steps.empty()) {
      steps.back().end = update.end;
    }
    start = update.end;
  }
  // A trace that begins in a backward pass has only the end of that step.
  if (!steps.empty() && !loop.forward.empty() && steps.front().end < loop.forward.front().start)
    steps.erase(steps.begin());
  return steps;
}

std::vector<Step> steps_of_model(const Trace& trace, const OpTree& ops, const TrainingLoop& loop) {
  const std::map<StringId, std::vector<Interval>> modules = outermost_modules(ops, loop);
  const auto main = std::ranges::max_element(modules, {}, [&](const auto& entry) {
    return std::pair(trace.excerpt && trace.strings[entry.first] == trace.excerpt->main_module,
                     time_in(entry.second));
  });
  if (modules.empty() || (trace.excerpt && trace.strings[main->first] != trace.excerpt->main_module))
    return {};
  std::vector<Interval> calls = main->second;
  if (calls.size() < 2) return {};

  // A module that takes turns with it, as an encoder does with a decoder, is part of the same step.
  for (const auto& [name, others] : modules) {
    // An excerpt can end between the two.
    if (std::abs(std::ssize(others) - std::ssize(calls)) > (trace.goes_on() ? 1 : 0) || others.size() < 2)
      continue;
    std::vector<Interval> both = calls;
    both.resize(std::min(calls.size(), others.size()));
    for (std::size_t i = 0; i < both.size(); ++i)
      both[i] = {std::min(both[i].start, others[i].start), std::max(both[i].end, others[i].end)};
    const auto overlaps = [](const Interval& a, const Interval& b) { return a.end > b.start; };
    if (std::ranges::adjacent_find(both, overlaps) == both.end()) calls = std::move(both);
  }

  std::vector<Step> steps;
  std::vector<Nanoseconds> pauses;
  for (std::size_t i = 0; i + 1 < calls.size(); ++i) {
    steps.push_back({{calls[i].start, calls[i + 1].start}, 0});
    pauses.push_back(calls[i + 1].start - calls[i].end);
  }
  // The last step ends after the usual pause, or with its backward pass.
  const Interval last = calls.back();
  const Nanoseconds end = last.end + std::min(median(pauses), loop.lifetime.end - last.end);
  steps.push_back({{last.start, loop.backward.empty() ? end : std::max(end, loop.backward.back().end)},
                   std::ssize(steps)});
  return steps;
}

std::vector<Step> start_up_of(const CallTable& table, const OpTree& ops, const TrainingLoop& loop,
                              std::vector<Interval> compiling, bool is_at_start) {
  std::vector<const Call*> calls;
  for (const Call& call : table.calls) {
    if (std::ranges::binary_search(loop.threads, call.place.thread)) calls.push_back(&call);
  }
  std::ranges::stable_sort(calls, {}, [](const Call* call) { return call->place.time; });
  if (const auto loading = is_at_start ? loading_of(table, ops, calls) : std::nullopt)
    compiling.push_back(*loading);
  join_overlaps(compiling);

  const auto is_start_up = [&](const Call* call) { return any_holds(compiling, call->place.time); };
  std::vector<Step> times;
  if (!table.trace.excerpt && std::ranges::all_of(calls, is_start_up)) return times;
  for (const Interval& time : compiling) times.push_back({time, absent, Phase::start_up});
  return times;
}

}  // namespace kprof
