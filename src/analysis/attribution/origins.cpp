#include <algorithm>
#include <set>
#include <utility>

#include "analysis/attribution/backward_links.h"
#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "core/step_label.h"

namespace kprof {
namespace {

class ContextFinder {
 public:
  ContextFinder(const Trace& trace, const OpTree& ops, const TrainingLoops& loops, const Steps& steps)
      : trace_(trace), ops_(ops), loops_(loops), steps_(steps) {
    for (const SpanId node : forward_ops_.ids()) {
      if (forward_ops_[node] != absent) backward_threads_.insert(ops[node].thread);
    }
    for (const SpanId op : forward_ops_) {
      if (op != absent && !ops.is_node(ops.outermost(op))) backward_threads_.erase(ops[op].thread);
    }
  }

  struct Origin {
    Direction direction = Direction::forward;
    SpanId op = absent;  ///< The forward op that this one differentiates or repeats.
  };

  Origin origin_of(SpanId op) const {
    SpanId inner = absent;
    SpanId node = op;
    while (node != absent && !ops_.is_node(node)) inner = std::exchange(node, ops_.parent(node));
    // Old versions add up gradients between the nodes, outside any of them.
    if (node == absent)
      return {backward_threads_.contains(ops_[op].thread) ? Direction::backward : Direction::forward};
    if (const auto repeat = recomputed_.find(inner); repeat != recomputed_.end())
      return {Direction::recompute, repeat->second};
    return {Direction::backward, forward_ops_[node]};
  }

  /// What the spans around a place tell.
  Context at(Place place) const {
    Context context{.direction = Direction::forward,
                    .module = ops_.name_around(Span::Kind::module, place),
                    .source = ops_.name_around(Span::Kind::frame, place)};
    for (SpanId range = ops_.innermost(Span::Kind::range, place); range != absent;
         range = ops_.parent(range)) {
      const StringId name = ops_[range].name;
      if (is_optimizer_[name] && runs_closure(range, place)) continue;
      if (is_optimizer_[name]) context.direction = Direction::none;
      if (context.range == StringId::empty && !steps_.is_step(range)) context.range = name;
    }
    if (context.module == StringId::empty && prepares_update(place)) context.direction = Direction::none;
    return context;
  }

  /// A backward op belongs where its forward op does. That can be a recomputed op, or with double backward a
  /// backward one, but such chains are short.
  Context of(Place place, Origin origin, int links_left = 4) const {
    Context context = at(place);
    if (origin.direction != Direction::forward) context.direction = origin.direction;
    if (origin.op == absent || links_left == 0) return context;
    const Context inherited = of(place_of(ops_[origin.op]), origin_of(origin.op), links_left - 1);

    const bool has_own_module =
        origin.direction == Direction::recompute && ops_.innermost(Span::Kind::module, place) != absent;
    if (!has_own_module && inherited.module != StringId::empty) context.module = inherited.module;
    if (inherited.source != StringId::empty) context.source = inherited.source;
    if (inherited.range != StringId::empty) context.range = inherited.range;
    return context;
  }

 private:
  const TrainingLoop& loop_of(Place place) const {
    return loops_.by_process().at(trace_.process_of(place.thread));
  }

  /// An optimizer that is given a closure runs the forward and backward passes inside its step, before its
  /// own work. One that calls the closure again, as L-BFGS does, works between a backward pass and the next
  /// forward op.
  bool runs_closure(SpanId range, Place place) const {
    if (!is_optimizer_step(ops_.name_of(range))) return false;
    const SpanId module = ops_.innermost(Span::Kind::module, place);
    if (module != absent && ops_[module].start >= ops_[range].start) return true;
    const TrainingLoop& loop = loop_of(place);
    const std::span<const Interval> passed = starting_in(loop.backward, {ops_[range].start, place.time});
    if (!passed.empty() && passed.back().holds(place.time)) return true;
    if (starting_in(loop.backward, {place.time, ops_[range].end}).empty()) return false;
    return passed.empty() || !starting_in(loop.forward, {passed.back().end, place.time}).empty();
  }

  /// Clipping and unscaling run between the last autograd node and the optimizer. A differentiated op in
  /// between shows that a forward pass ran there instead.
  bool prepares_update(Place place) const {
    if (place.thread == absent) return false;
    const TrainingLoop& loop = loop_of(place);
    const std::span<const Interval> passed = starting_in(loop.backward, {-max_time, place.time});
    if (passed.empty() || passed.back().end >= place.time) return false;
    const std::span<const Interval> updates = starting_in(loop.updates, {passed.back().end, max_time});
    if (updates.empty() || updates.front().start < place.time) return false;
    const Interval between{passed.back().end, updates.front().start};
    return starting_in(loop.forward, between).empty() && starting_in(loop.backward, between).empty();
  }

  const Trace& trace_;
  const OpTree& ops_;
  const TrainingLoops& loops_;
  const Steps& steps_;
  const BySpan<SpanId>& forward_ops_ = loops_.forward_ops();
  const std::unordered_map<SpanId, SpanId> recomputed_ = find_recomputed_ops(trace_, ops_, forward_ops_);
  std::set<ThreadId> backward_threads_;  // those that run nothing else

  const PerName<bool> is_optimizer_{trace_.strings,
                                    [](std::string_view name) { return name.starts_with("Optimizer."); }};
};

}  // namespace

ByCall<CallOrigin> find_origins(const CallTable& table, const OpTree& ops, const TrainingLoops& loops,
                                const Steps& steps) {
  const ContextFinder finder(table.trace, ops, loops, steps);
  const PerName<std::string_view> classes(
      table.trace.strings, [](std::string_view name) { return op_class_of(name, find_op(name)); });
  ByCall<CallOrigin> origins(table.calls.size());
  for (const CallId id : table.calls.ids()) {
    const Call& call = table.calls[id];
    CallOrigin& result = origins[id];
    if (call.op == absent) {
      result.context = finder.at(call.place);
      result.context.direction = Direction::none;
      continue;
    }
    // A replayed op belongs where it was captured.
    const Span& op = ops[call.op];
    const bool is_inside = call.place.time >= op.start && call.place.time <= op.end;
    const ContextFinder::Origin origin = finder.origin_of(call.op);
    result.context = finder.of(is_inside ? Place{op.thread, call.place.time} : place_of(op), origin);
    if (!is_inside && result.context.range == StringId::empty)
      result.context.range = finder.at(call.place).range;
    if (origin.direction == Direction::backward) result.forward_op = origin.op;
    result.op_class = classes[op.name];
    result.caller = ops[ops.outermost(call.op)].name;
  }
  return origins;
}

}  // namespace kprof
