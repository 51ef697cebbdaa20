#include "analysis/op_estimator.h"

#include <algorithm>

namespace kprof {
namespace {

/// Traces often lack what decides these ops' results. Others are not shown their neighbours, which would make
/// equal calls look different.
bool looks_around(const OpSpec& spec) {
  return spec.family == Family::conv || spec.family == Family::pooling || spec.family == Family::index ||
         spec.op_class == "cat";
}

}  // namespace

void OpEstimator::find_neighbours(Index op) {
  constexpr std::size_t most_inside = 12;
  neighbours_.enclosing.clear();
  neighbours_.inside.clear();
  neighbours_.next = absent;
  const OpSpec* spec = ops_.spec_of(op);
  if (!spec || !spec->model) return;

  Index outermost = op;
  for (Index outer = ops_.parent(op); ops_.spec_of(outer) && ops_.spec_of(outer)->family == spec->family;
       outer = ops_.parent(outer)) {
    // A cast or a fill around a copy shares its family, but none of its arguments.
    if (ops_.spec_of(outer)->op_class != spec->op_class) break;
    neighbours_.enclosing.push_back(outermost = outer);
  }
  if (!looks_around(*spec)) return;
  neighbours_.inside = ops_.children(op, most_inside);
  neighbours_.next = next_taker(outermost);
}

/// Bookkeeping can come between an op and the one that takes its result: batch norm counts its batches first.
Index OpEstimator::next_taker(Index op) const {
  constexpr int most_skipped = 3;
  for (int skipped = 0; skipped <= most_skipped; ++skipped) {
    op = ops_.next(Span::Kind::op, {ops_[op].thread, std::max(ops_[op].end, ops_[op].start + 1)});
    if (op == absent) break;
    const Tensor* input = analysis_.trace.op_call(ops_[op]).first_tensor();
    if (input && input->rank() > 1) return op;
  }
  return absent;
}

const Estimate* OpEstimator::of_op(Index op, Index launch) {
  const Trace& trace = analysis_.trace;
  const OpSpec* spec = ops_.spec_of(op);
  const Dtype kernel_dtype = analysis_.launches[launch].traits.dtype;
  const bool reads_labels = spec && spec->family == Family::communication;
  const StringId kernel = trace.activities[launch].name;
  const Place place = analysis_.calls[analysis_.launches[launch].call].place;
  const Index range = reads_labels ? ops_.innermost(Span::Kind::range, place) : absent;
  find_neighbours(op);

  const auto ask = [&](auto... numbers) { (question_.push_back(static_cast<char32_t>(numbers)), ...); };
  const auto ask_about = [&](Index span) { ask(ops_[span].name, ops_[span].arguments); };
  question_.clear();
  ask(kernel_dtype, neighbours_.enclosing.size(),
      neighbours_.next == absent ? absent : ops_[neighbours_.next].arguments);
  ask_about(op);
  for (const Index outer : neighbours_.enclosing) ask_about(outer);
  for (const Index inner : neighbours_.inside) ask_about(inner);
  if (reads_labels) ask(kernel);
  if (range != absent) ask_about(range);
  const Estimate*& answer = answers_[question_];
  if (answer) return answer;

  Surroundings surroundings{.kernel_dtype = kernel_dtype, .world_size = trace.world_size};
  for (const Index outer : neighbours_.enclosing)
    surroundings.enclosing.push_back(trace.op_call(ops_[outer]));
  for (const Index inner : neighbours_.inside) surroundings.inside.push_back(trace.op_call(ops_[inner]));
  if (neighbours_.next != absent) surroundings.next = trace.op_call(ops_[neighbours_.next]);
  if (reads_labels) surroundings.kernel = trace.strings[kernel];
  if (range != absent) surroundings.range = trace.op_call(ops_[range]);
  answer = analysis_.keep(estimate(spec, trace.op_call(ops_[op]), surroundings));
  return answer;
}

const Estimate* OpEstimator::of_backward(const Estimate* forward, Family family, int gradients) {
  const auto* cost = std::get_if<Cost>(forward);
  if (!cost) return forward;
  const Estimate*& answer = backward_answers_[forward][gradients > 1 ? 1 : 0];
  if (!answer) answer = analysis_.keep(estimate_backward(*cost, family, gradients));
  return answer;
}

}  // namespace kprof
