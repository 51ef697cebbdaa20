#include "analysis/costs/op_estimator.h"

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"
#include "ops/op_traits.h"

namespace kprof {
namespace {

constexpr std::size_t most_ops_inside = 12;
constexpr int most_ops_before_taker = 3;

}  // namespace

Estimate estimate_stated_by(const Activity& kernel, const Trace& trace) {
  constexpr std::string_view op = "record_param_comms";
  return estimate(find_op(op), {op, &trace.arguments[kernel.arguments]}, {.world_size = trace.world_size});
}

std::size_t OpEstimator::Hash::operator()(const Question& question) const {
  constexpr std::size_t odd_factor = 1'000'003;
  auto hash = static_cast<std::size_t>(question.op.name) + std::hash<const Batch*>()(question.batch);
  for (const Signature& op : {question.op, question.next, question.range, question.forward, question.outer})
    hash = hash * odd_factor + static_cast<std::size_t>(op.arguments);
  for (const auto* ops : {&question.enclosing, &question.inside, &question.before}) {
    for (const Signature& op : *ops) hash = hash * odd_factor + static_cast<std::size_t>(op.arguments);
  }
  for (const LaunchedKernel& kernel : question.kernels) hash = hash * odd_factor + kernel.grid[0];
  return hash;
}

OpEstimator::Signature OpEstimator::signature_of(SpanId span) const {
  return span == absent ? Signature() : Signature{ops_[span].name, ops_[span].arguments};
}

std::vector<OpEstimator::Signature> OpEstimator::signatures_of(const std::vector<SpanId>& spans) const {
  return transformed(spans, [&](SpanId span) { return signature_of(span); });
}

void OpEstimator::add_neighbours(SpanId op, const OpSpec& spec) {
  SpanId outermost = op;
  for (SpanId outer = ops_.parent(op); ops_.spec_of(outer); outer = ops_.parent(outer)) {
    // A cast or a fill around a copy shares its family, but none of its arguments.
    if (ops_.family_of(outer) != spec.family || ops_.spec_of(outer)->op_class != spec.op_class) break;
    question_.enclosing.push_back(signature_of(outermost = outer));
  }
  if (!needs_neighbours(spec)) return;
  question_.inside = signatures_of(ops_.children(op, most_ops_inside));
  question_.next = signature_of(next_taker(outermost));
}

void OpEstimator::add_kernels(const Call& call) {
  for (const LaunchId id : call.launches) {
    const Activity& activity = table_.trace.activities[id];
    const KernelTraits& traits = table_.launches[id].traits;
    if (activity.kind != Activity::Kind::kernel) continue;
    question_.kernels.push_back({table_.trace.strings[activity.name], activity.geometry.grid, traits.family,
                                 traits.dtype, traits.role >= KernelRole::epilogue});
  }
}

void OpEstimator::add_clues_to_lists(SpanId op, const OpSpec& spec) {
  question_.next = signature_of(clues_.op_after(op));
  if (spec.op_class != "cat") {
    question_.gradients = clues_.gradients_before(op);
    return;
  }
  SpanId outer = ops_.parent(op);
  if (outer != absent && ops_.name_of(outer) == "aten::stack") outer = ops_.parent(outer);
  question_.outer = signature_of(outer);
  std::size_t tensors = 0;
  for (const LaunchedKernel& kernel : question_.kernels) tensors += kernel.grid[1];
  question_.before = signatures_of(clues_.views_before(op, tensors));
}

/// Bookkeeping can come between an op and the one that takes its result: batch norm counts its batches first.
SpanId OpEstimator::next_taker(SpanId op) const {
  for (int skipped = 0; skipped <= most_ops_before_taker; ++skipped) {
    op = ops_.next(Span::Kind::op, {ops_[op].thread, std::max(ops_[op].end, ops_[op].start + 1)});
    if (op == absent) break;
    const Tensor* input = table_.trace.op_call(ops_[op]).first_tensor();
    if (input && input->rank() > 1) return op;
  }
  return absent;
}

Estimate OpEstimator::answer(const OpSpec* spec) const {
  const Trace& trace = table_.trace;
  const auto call_of = [&](Signature s) { return trace.op_call({.name = s.name, .arguments = s.arguments}); };
  Surroundings surroundings{.next = call_of(question_.next),
                            .kernel_dtype = question_.kernel_dtype,
                            .range = call_of(question_.range),
                            .kernel = trace.strings[question_.kernel],
                            .world_size = trace.world_size,
                            .batch = question_.batch,
                            .forward = call_of(question_.forward),
                            .kernels = question_.kernels,
                            .outer = call_of(question_.outer),
                            .before = transformed(question_.before, call_of),
                            .gradients = question_.gradients};
  for (const Signature outer : question_.enclosing) surroundings.enclosing.push_back(call_of(outer));
  for (const Signature inner : question_.inside) surroundings.inside.push_back(call_of(inner));
  if (!question_.unrecorded) return estimate(spec, call_of(question_.op), surroundings);
  const Arguments lists{{{Unrecorded()}}};
  return estimate(spec, {spec->names, &lists}, surroundings);
}

void OpEstimator::start_question(SpanId op, LaunchId launch) {
  question_.op = signature_of(op);
  question_.enclosing.clear();
  question_.inside.clear();
  question_.kernels.clear();
  question_.before.clear();
  question_.next = question_.range = question_.forward = question_.outer = {};
  question_.gradients = nullptr;
  question_.unrecorded = nullptr;
  question_.kernel = StringId::empty;
  question_.kernel_dtype = table_.launches[launch].traits.dtype;
  question_.batch = ops_.family_of(op) == Family::attention ? table_.call_of(launch).batch : nullptr;
}

const Estimate* OpEstimator::of_op(SpanId op, LaunchId launch) {
  start_question(op, launch);
  const OpSpec* spec = ops_.spec_of(op);
  if (spec && spec->model) {
    add_neighbours(op, *spec);
    if (ops_.is_node(op)) question_.forward = signature_of(table_.call_of(launch).forward_op);
    if (const OpCall call = table_.trace.op_call(ops_[op]); needs_launches(*spec, call)) {
      add_kernels(table_.call_of(launch));
      question_.inside = signatures_of(ops_.children(op));
      if (lacks_its_lists(*spec, call)) add_clues_to_lists(op, *spec);
    }
  }
  if (ops_.family_of(op) == Family::attention) question_.kernel = table_.trace.activities[launch].name;
  if (ops_.family_of(op) == Family::communication) {
    question_.kernel = table_.trace.activities[launch].name;
    question_.range = signature_of(ops_.innermost(Span::Kind::range, table_.call_of(launch).place));
  }
  return cached(answers_, question_, [&] { return &estimates_.emplace_back(answer(spec)); });
}

const Estimate* OpEstimator::of_work_without_op(LaunchId kernel) {
  static const OpSpec* const transfers = find_op("batch_isend_irecv");
  static const OpSpec* const adam = find_op("multi_tensor_adam");
  const KernelTraits& traits = table_.launches[kernel].traits;
  const Call& call = table_.call_of(kernel);
  const bool is_batch = traits.collective == CollectiveKind::send_recv;
  const bool is_adam = traits.family == Family::optimizer && call.op == absent &&
                       contains(table_.trace.strings[table_.trace.activities[kernel].name], "AdamFunctor<");
  if (call.place.thread == absent || !(is_batch || is_adam)) return nullptr;

  start_question(absent, kernel);
  question_.unrecorded = is_batch ? transfers : adam;
  if (is_batch) question_.before = signatures_of(clues_.queued_before(call.place));
  if (is_adam) add_kernels(call);
  const Estimate* estimate =
      cached(answers_, question_, [&] { return &estimates_.emplace_back(answer(question_.unrecorded)); });
  return std::holds_alternative<Cost>(*estimate) ? estimate : nullptr;
}

const Estimate* OpEstimator::of_kernel(LaunchId kernel) {
  const Activity& activity = table_.trace.activities[kernel];
  return cached(kernel_answers_, activity.arguments,
                [&] { return &estimates_.emplace_back(estimate_stated_by(activity, table_.trace)); });
}

const Estimate* OpEstimator::of_backward(const Estimate* forward, Family family, int gradients) {
  const auto* cost = std::get_if<Cost>(forward);
  if (!cost) return forward;
  return cached(backward_answers_, {forward, gradients},
                [&] { return &estimates_.emplace_back(estimate_backward(*cost, family, gradients)); });
}

}  // namespace kprof
