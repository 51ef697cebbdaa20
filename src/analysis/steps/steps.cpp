#include "analysis/steps/steps.h"

#include "analysis/passes.h"
#include "analysis/steps/evaluation.h"
#include "analysis/steps/range_names.h"
#include "analysis/steps/serving_steps.h"
#include "analysis/steps/step_sources.h"
#include "core/error.h"
#include "core/lists.h"
#include "core/step_label.h"
#include "core/wildcards.h"

namespace kprof {
namespace {

/// The ranges whose names pass the test, in order of time, with each before those inside it.
std::vector<SpanId> ranges_named(const Trace& trace, std::function<bool(std::string_view)> test) {
  const PerName<bool> passes(trace.strings, std::move(test));
  std::vector<SpanId> ranges;
  for (const SpanId i : trace.spans.ids()) {
    if (trace.spans[i].kind == Span::Kind::range && passes[trace.spans[i].name]) ranges.push_back(i);
  }
  std::ranges::sort(ranges, {},
                    [&](SpanId i) { return std::pair(trace.spans[i].start, -trace.spans[i].end); });
  return ranges;
}

[[noreturn]] void refuse_step_range(const Trace& trace, std::string_view step_range) {
  std::map<std::string_view, Total> times;
  for (const Span& span : trace.spans) {
    if (span.kind == Span::Kind::range) times[trace.strings[span.name]] += span.end - span.start;
  }
  std::string longest;
  const auto ranked = greatest_first(times);
  for (std::size_t i = 0; i < 3 && i < ranked.size(); ++i)
    longest += fmt::format("{}\"{}\"", i == 0 ? "; its longest are " : ", ", ellipsize(ranked[i].first, 60));
  throw FileError("it has no range named \"{}\", which --step-range asks for{}", step_range, longest);
}

std::vector<SpanId> marking_ranges(const Trace& trace, std::string_view step_range) {
  if (!step_range.empty()) {
    std::vector<SpanId> named =
        ranges_named(trace, [&](std::string_view name) { return matches_wildcards(step_range, name); });
    if (named.empty() && !(trace.goes_on() && trace.excerpt->has_step_marks))
      refuse_step_range(trace, step_range);
    return named;
  }
  auto numbered = ranges_named(trace, [](std::string_view name) { return step_number(name).has_value(); });
  const auto is_the_profilers = [&](SpanId i) { return trace.name_of(i).starts_with(profiler_step_prefix); };
  if (std::ranges::any_of(numbered, is_the_profilers) || (trace.excerpt && trace.excerpt->has_profiler_steps))
    std::erase_if(numbered, std::not_fn(is_the_profilers));
  return numbered;
}

/// The recorder ends a step at each optimizer's, also where hooks of the backward pass run one for each
/// weight.
bool end_in_backward(const std::vector<Step>& steps, const TrainingLoop& loop) {
  const auto is_cut = [&](const Step& step) {
    return any_holds(loop.backward, step.end + 1) && any_holds(loop.updates, step.end - 1);
  };
  return 2 * std::ranges::count_if(steps, is_cut) > std::ssize(steps);
}

std::map<std::int64_t, std::vector<SpanId>> by_process(const Trace& trace, const std::vector<SpanId>& spans) {
  std::map<std::int64_t, std::vector<SpanId>> result;
  for (const SpanId span : spans) result[trace.process_of(trace.spans[span].thread)].push_back(span);
  return result;
}

/// Steps keep their numbers for as long as those rise, and otherwise count on: 0 1 2 0 1 becomes 0 1 2 3 4.
void count_on(std::vector<Step>& steps, std::optional<StepAnchor> anchor) {
  std::int64_t next = 0;
  for (Step& step : steps) {
    step.number = std::max(step.number, next);
    if (anchor && step.end >= anchor->time) {
      step.number = step.start <= anchor->time ? anchor->number : std::max(step.number, anchor->number + 1);
      anchor.reset();
    }
    next = std::min(step.number, INT64_MAX - 1) + 1;
  }
}

}  // namespace

Steps::Steps(const CallTable& table, const OpTree& ops, const TrainingLoops& loops,
             std::string_view step_range, const Handover& before)
    : trace_(table.trace) {
  auto marks = by_process(trace_, marking_ranges(trace_, step_range));
  const bool has_marks = !marks.empty() || (trace_.excerpt && trace_.excerpt->has_step_marks);
  auto compiler_ranges = by_process(trace_, ranges_named(trace_, compiles));
  auto engine_marks = by_process(
      trace_, ranges_named(trace_, [](std::string_view name) { return read_step_mark(name).has_value(); }));
  for (const auto& [process, loop] : loops.by_process()) {
    std::vector<Step>& steps = steps_[process];
    // In reinforcement learning, an engine's steps are part of the trainer's.
    if (step_range.empty() && !loop.trains()) steps = steps_of_engine(table, ops, engine_marks[process]);
    if (!steps.empty()) {
      ranges_.insert(engine_marks[process].begin(), engine_marks[process].end());
      ranges_.insert(marks[process].begin(), marks[process].end());
      count_on(steps, before.anchor);
      as_found_ = steps;
      engine_ = steps.front().engine;
      continue;
    }
    as_found_ = steps_of_ranges(ops, marks[process], step_range.empty(), ranges_);
    if (!has_marks || (step_range.empty() && end_in_backward(as_found_, loop)))
      as_found_ = steps_of_optimizer(ops, loop);
    const bool follows_model = !has_marks && as_found_.empty();
    if (follows_model) as_found_ = steps_of_model(trace_, ops, loop);
    count_on(as_found_, before.anchor);

    PartedSteps parted =
        part_evaluation(as_found_, ops, loops, loop, !step_range.empty(),
                        before.is_first() ? std::nullopt : std::optional(before.most_lead), trace_.goes_on());
    steps = std::move(parted.steps);
    most_lead_ = parted.most_lead;
    if (follows_model && !loop.trains()) mark_generation(steps, trace_, ops, loop);
    for (const Step& step : steps) engine_ = std::max(engine_, step.engine);

    std::vector<Interval> compiling;
    for (const SpanId id : compiler_ranges[process]) compiling.push_back({ops[id].start, ops[id].end});
    join_overlaps(compiling);
    for (Step& step : steps) {
      step.compiles = !starting_in(compiling, step).empty();
      step.updates = !starting_in(loop.updates, step).empty();
    }
    if (steps.empty() && !has_marks)
      steps = start_up_of(table, ops, loop, std::move(compiling), before.is_first());
  }
}

const Step* Steps::at(Place place) const {
  if (place.thread == absent) return nullptr;
  const Step* step = last_begun(steps_.at(trace_.process_of(place.thread)), place.time);
  return step && place.time <= step->end ? step : nullptr;
}

Batches find_batches(const CallTable& table, const Steps& steps) {
  Batches batches;
  if (steps.engine() == Engine::none) return batches;
  for (const Call& call : table.calls) {
    const Step* step = steps.at({table.thread_of(call), call.place.time});
    const bool is_served = step && step->engine != Engine::none;
    batches.calls.push_back({is_served ? &*batches.distinct.insert(step->batch).first : nullptr});
  }
  return batches;
}

}  // namespace kprof
