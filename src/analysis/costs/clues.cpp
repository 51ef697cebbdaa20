#include "analysis/costs/clues.h"

#include <algorithm>
#include <array>

namespace kprof {
namespace {

bool only_reshapes(std::string_view op) {
  constexpr std::array names{"aten::view",    "aten::reshape",   "aten::_reshape_alias",
                             "aten::flatten", "aten::unsqueeze", "aten::squeeze"};
  return std::ranges::find(names, op) != names.end();
}

}  // namespace

std::span<const SpanId> Clues::begun_before(Place place) const {
  const std::span<const SpanId> ops = ops_.in_order(Span::Kind::op, place.thread);
  return {ops.begin(),
          std::ranges::partition_point(ops, [&](SpanId id) { return ops_[id].start < place.time; })};
}

/// Consecutive passes with the same gradients are kept as one, so that they ask the same question.
std::vector<Clues::Pass> Clues::find_passes() const {
  const Trace& trace = table_.trace;
  std::vector<std::pair<Moment, SpanId>> events;
  for (const SpanId id : trace.spans.ids()) {
    if (ops_[id].kind != Span::Kind::op) continue;
    if (ops_.family_of(id) == Family::optimizer || ops_.name_of(id) == "torch::autograd::AccumulateGrad")
      events.push_back({{trace.process_of(ops_[id].thread), ops_[id].start}, id});
  }
  std::ranges::sort(events);

  std::vector<Pass> passes;
  Pass open;
  const auto close = [&] {
    const bool repeats = !passes.empty() && passes.back().start.first == open.start.first &&
                         passes.back().gradients == open.gradients;
    if (!open.gradients.empty() && !repeats) passes.push_back(open);
    open.gradients.clear();
  };
  for (const auto& [moment, id] : events) {
    if (!ops_.is_node(id) || moment.first != open.start.first) close();
    const Tensor* gradient = ops_.is_node(id) ? trace.op_call(ops_[id]).first_tensor() : nullptr;
    if (!gradient) continue;
    if (open.gradients.empty()) open.start = moment;
    open.gradients.push_back(*gradient);
  }
  close();
  return passes;
}

const TensorList* Clues::gradients_before(SpanId op) {
  if (!passes_) passes_ = find_passes();
  const Moment now{table_.trace.process_of(ops_[op].thread), ops_[op].start};
  const auto later = std::ranges::upper_bound(*passes_, now, {}, &Pass::start);
  return later != passes_->begin() && later[-1].start.first == now.first ? &later[-1].gradients : nullptr;
}

std::vector<SpanId> Clues::views_before(SpanId op, std::size_t most) const {
  std::vector<SpanId> views;
  const std::span<const SpanId> earlier = begun_before({ops_[op].thread, ops_[op].start});
  for (auto id = earlier.rbegin(); id != earlier.rend() && *id != ops_.parent(op) && views.size() < most;
       ++id) {
    if (ops_.parent(*id) != ops_.parent(op)) continue;
    if (!only_reshapes(ops_.name_of(*id))) break;
    views.push_back(*id);
  }
  std::ranges::reverse(views);
  return views;
}

SpanId Clues::op_after(SpanId op) const {
  do {
    op = ops_.next(Span::Kind::op, {ops_[op].thread, std::max(ops_[op].end, ops_[op].start + 1)});
  } while (op != absent && ops_.name_of(op) == "aten::empty");
  return op == absent || ops_.is_node(op) ? absent : op;
}

std::vector<std::pair<ThreadId, Nanoseconds>> Clues::find_collective_launches() const {
  std::vector<std::pair<ThreadId, Nanoseconds>> launches;
  for (const Call& call : table_.calls) {
    if (table_.launches[call.launches.front()].traits.family == Family::communication)
      launches.emplace_back(call.place.thread, call.place.time);
  }
  std::ranges::sort(launches);
  return launches;
}

std::vector<SpanId> Clues::queued_before(Place launch) {
  if (!collective_launches_) collective_launches_ = find_collective_launches();
  const auto own = std::ranges::lower_bound(*collective_launches_, std::pair(launch.thread, launch.time));
  const bool has_previous = own != collective_launches_->begin() && own[-1].first == launch.thread;
  const Nanoseconds since = has_previous ? own[-1].second : -max_time;

  std::vector<SpanId> queued;  // of nested ops, the innermost
  const std::span<const SpanId> earlier = begun_before(launch);
  for (auto id = earlier.rbegin(); id != earlier.rend() && ops_[*id].start > since; ++id) {
    if (ops_[*id].end >= launch.time) continue;
    const SpanId outer = ops_.parent(*id);
    if (ops_.family_of(*id) != Family::communication) {
      if (ops_.family_of(outer) != Family::communication) break;
    } else if (queued.empty() || ops_[queued.back()].start >= ops_[*id].end) {
      queued.push_back(*id);
    }
  }
  std::ranges::reverse(queued);
  return queued;
}

}  // namespace kprof
