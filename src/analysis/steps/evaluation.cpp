#include "analysis/steps/evaluation.h"

#include <utility>

#include "analysis/steps/range_names.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// An outermost op whose matrix work is never differentiated, or a range that is named for evaluation.
struct Inference : Interval {
  SpanId span;
};
using Inferences = std::span<const Inference>;

/// Of an even number of values, the lesser of the middle two.
std::size_t low_median(std::vector<std::size_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

class EvaluationFinder {
 public:
  EvaluationFinder(const OpTree& ops, const TrainingLoops& loops, const TrainingLoop& loop)
      : ops_(ops), loop_(loop) {
    for (const auto* list : {&loop.forward, &loop.backward, &loop.updates}) append(training_, *list);
    join_overlaps(training_);
    for (const ThreadId thread : loop.threads) {
      collect_ops(thread, loops);
      collect_ranges(thread);
    }
    std::ranges::sort(inferences_, {}, &Inference::start);
    join_overlaps(loading_);
    join_overlaps(named_);
  }

  PartedSteps part(const std::vector<Step>& steps, bool keeps_numbers, std::optional<std::size_t> most_lead,
                   bool goes_on) const {
    std::vector<std::size_t> leads;
    std::vector<std::size_t> tails;
    for (const Step& step : steps) {
      if (!trains(step)) continue;
      leads.push_back(lead_of(step).size());
      tails.push_back(tail_of(step).size());
    }
    // Evaluation keeps its numbers where it is all that the steps do.
    const bool trains_at_all = !leads.empty() || loop_.trains_elsewhere;
    const bool is_all_named = std::ranges::all_of(steps, [&](const Step& step) { return is_named(step); });
    // What every step but the first begins with, and what follows the last, is the validation of the step
    // before. Where the last is not in sight, the second must tell.
    const bool validates =
        goes_on ? leads.size() > 1 && leads[0] < leads[1]
                : !leads.empty() && !starting_in(inferences_, {steps.back().end, max_time}).empty();
    if (!most_lead) most_lead = validates ? leads.front() : SIZE_MAX;
    const std::size_t usual_lead = std::min(low_median(leads), *most_lead);
    const std::size_t usual_tail = low_median(tails);

    std::vector<Step> parted;
    for (Step step : steps) {
      add_between(parted, step.start);
      if (trains(step)) {
        add_training(parted, step, usual_lead, runs_model_after_update(step) ? 0 : usual_tail);
        continue;
      }
      const bool infers = !starting_in(inferences_, {step.start, step.end - 1}).empty();
      if (is_named(step) || (infers && !(trains_at_all && replays(step)))) {
        step.phase = Phase::eval;
        if (!keeps_numbers && (trains_at_all || (is_named(step) && !is_all_named))) step.number = absent;
      }
      parted.push_back(step);
    }
    add_between(parted, loop_.lifetime.end);
    return {std::move(parted), *most_lead};
  }

 private:
  void collect_ops(ThreadId thread, const TrainingLoops& loops) {
    SpanId last = absent;
    for (const SpanId op : ops_.in_order(Span::Kind::op, thread)) {
      if (!is_matrix_work(ops_.family_of(op))) continue;
      const SpanId outermost = ops_.outermost(op);
      const Span& span = ops_[outermost];
      if (std::exchange(last, outermost) == outermost || loops.is_differentiated(outermost)) continue;
      if (!overlaps_training({span.start, span.end}) && (span.sequence == absent || is_passed_over(span)))
        inferences_.push_back({{span.start, span.end}, outermost});
    }
  }

  void collect_ranges(ThreadId thread) {
    for (const SpanId range : ops_.in_order(Span::Kind::range, thread)) {
      const Interval time{ops_[range].start, ops_[range].end};
      if (loads_data(ops_.name_of(range))) loading_.push_back(time);
      if (!evaluates(ops_.name_of(range)) || overlaps_training(time)) continue;
      inferences_.push_back({time, range});
      named_.push_back(time);
    }
  }

  bool overlaps_training(Interval time) const {
    const Interval* last = last_begun(training_, time.end - 1);
    return last && last->end > time.start;
  }

  /// An op that ran with gradients on may only have lost its backward pass to the end of the trace. It has
  /// not if a later forward pass got one first.
  bool is_passed_over(const Span& op) const {
    const std::span<const Interval> forward = starting_in(loop_.forward, {op.end, max_time});
    return !forward.empty() && starting_in(loop_.backward, {op.end, forward.front().start}).empty();
  }

  /// The parts of training that reach into a step. With a closure, the first step begins inside the
  /// optimizer's.
  std::span<const Interval> training_parts(const Step& step) const {
    const auto first = std::ranges::upper_bound(training_, step.start, {}, &Interval::end);
    return {first, std::ranges::lower_bound(first, training_.end(), step.end, {}, &Interval::start)};
  }

  bool trains(const Step& step) const { return !training_parts(step).empty(); }

  bool is_named(const Step& step) const {
    const Interval* last = last_begun(named_, step.start);
    return last && last->end >= step.end;
  }

  bool replays(const Step& step) const {
    return !starting_in(loop_.replays, {step.start, step.end - 1}).empty();
  }

  /// A step without a backward pass of its own has that in the graph that it replays.
  Interval training_in(const Step& step) const {
    const std::span<const Interval> parts = training_parts(step);
    Interval training{std::max(parts.front().start, step.start), std::min(parts.back().end, step.end)};
    if (replays(step) && starting_in(loop_.backward, step).empty())
      training.start = std::min(training.start, starting_in(loop_.replays, step).front().start);
    return training;
  }
  Inferences lead_of(const Step& step) const {
    return starting_in(inferences_, {step.start, training_in(step).start});
  }
  Inferences tail_of(const Step& step) const {
    return starting_in(inferences_, {training_in(step).end, step.end - 1});
  }

  /// That is too late to be of use to the step. A bare product there may still be work on the weights.
  bool runs_model_after_update(const Step& step) const {
    return !starting_in(loop_.updates, step).empty() &&
           std::ranges::any_of(tail_of(step), [&](const Inference& inference) {
             const std::string_view op = ops_.name_of(inference.span);
             return op == "aten::linear" || op.starts_with("aten::conv") ||
                    ops_.innermost(Span::Kind::module, place_of(ops_[inference.span])) != absent;
           });
  }

  bool is_range(const Inference& inference) const { return ops_[inference.span].kind == Span::Kind::range; }

  /// The call of the model that an op is part of, or else the op.
  Interval model_call_of(const Inference& inference) const {
    const SpanId module = ops_.innermost(Span::Kind::module, place_of(ops_[inference.span]));
    if (module == absent || is_range(inference)) return inference;
    return {ops_[ops_.outermost(module)].start, ops_[ops_.outermost(module)].end};
  }

  /// Where an evaluation ends, no later than `limit`: at its own range's end, or else where the program next
  /// loads a batch, turns gradients on or calls a model.
  Nanoseconds end_of(Inferences evaluation, Nanoseconds limit) const {
    const Inference& last = evaluation.back();
    const auto named = starting_in(named_, {evaluation.front().start, last.start});
    if (!named.empty() && named.back().holds(last.start)) return std::min(named.back().end, limit);

    const Span& op = ops_[last.span];
    const Nanoseconds returned = model_call_of(last).end < limit ? model_call_of(last).end : last.end;
    if (const SpanId module = ops_.innermost(Span::Kind::module, {op.thread, limit}); module != absent)
      limit = ops_[ops_.outermost(module)].start;
    if (const auto loads = starting_in(loading_, {returned, limit}); !loads.empty())
      limit = loads.back().start;
    for (SpanId next = ops_.next(Span::Kind::op, {op.thread, returned});
         op.sequence == absent && next != absent && ops_[next].start < limit;
         next = ops_.next(Span::Kind::op, {op.thread, ops_[next].end + 1})) {
      if (ops_[next].sequence != absent) limit = ops_[next].start;
    }
    return std::max(limit, returned);
  }

  /// How many of a step's inferences are evaluation, where `usual` of them are part of any step.
  std::size_t surplus(Inferences inferences, std::size_t usual) const {
    if (inferences.size() > 2 * usual) return inferences.size() - usual;
    if (inferences.empty() || !is_range(inferences.front())) return 0;
    return starting_in(inferences_, inferences.front()).size();
  }

  void add_training(std::vector<Step>& parted, Step step, std::size_t usual_lead,
                    std::size_t usual_tail) const {
    const Interval training = training_in(step);
    const Inferences lead = lead_of(step);
    const Inferences tail = tail_of(step);
    if (const std::size_t count = std::min(surplus(lead, usual_lead), lead.size()); count > 0) {
      const Nanoseconds limit = count < lead.size() ? lead[count].start : training.start;
      const Nanoseconds end = std::clamp(end_of(lead.first(count), limit), step.start, training.start);
      parted.push_back({{std::exchange(step.start, end), end}, absent, Phase::eval});
    }
    step.phase = Phase::train;
    parted.push_back(step);
    if (const std::size_t count = std::min(surplus(tail, usual_tail), tail.size()); count > 0) {
      const Nanoseconds start =
          count == tail.size() ? training.end : model_call_of(tail.last(count).front()).start;
      parted.back().end = std::clamp(start, training.end, step.end);
      parted.push_back({{parted.back().end, step.end}, absent, Phase::eval});
    }
  }

  /// Adds the evaluation between the steps so far and `until`, if there is any.
  void add_between(std::vector<Step>& parted, Nanoseconds until) const {
    const Nanoseconds from = parted.empty() ? loop_.lifetime.start : parted.back().end;
    const Inferences found = starting_in(inferences_, {from, until - 1});
    if (found.empty() || overlaps_training({found.front().start, found.back().end})) return;
    if (!loop_.trains() && !is_range(found.front())) return;
    const std::span<const Interval> later = starting_in(training_, {found.back().end, until});
    const Nanoseconds end = end_of(found, later.empty() ? until : later.front().start);
    parted.push_back(
        {{std::max(from, model_call_of(found.front()).start), std::min(end, until)}, absent, Phase::eval});
  }

  const OpTree& ops_;
  const TrainingLoop& loop_;
  std::vector<Interval> training_;  // forward, backward and the optimizer
  std::vector<Inference> inferences_;
  std::vector<Interval> named_;  // the ranges among those
  std::vector<Interval> loading_;
};

}  // namespace

PartedSteps part_evaluation(const std::vector<Step>& steps, const OpTree& ops, const TrainingLoops& loops,
                            const TrainingLoop& loop, bool keeps_numbers,
                            std::optional<std::size_t> most_lead, bool goes_on) {
  return steps.empty() && !loop.trains_elsewhere
             ? PartedSteps()
             : EvaluationFinder(ops, loops, loop).part(steps, keeps_numbers, most_lead, goes_on);
}

}  // namespace kprof
