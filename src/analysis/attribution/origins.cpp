#include <set>
#include <utility>

#include "analysis/attribution/backward_links.h"
#include "analysis/attribution/contexts.h"
#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "core/hlo_arguments.h"
#include "core/lists.h"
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

  /// What the spans around a place tell, but for the direction.
  Context at(Place place) const {
    SpanId range = ops_.innermost(Span::Kind::range, place);
    while (range != absent && (steps_.is_step(range) || runs_closure(range, place)))
      range = ops_.parent(range);
    return {.module = ops_.name_around(Span::Kind::module, place),
            .source = ops_.name_around(Span::Kind::frame, place),
            .range = range == absent ? StringId::empty : ops_[range].name};
  }

  Context of(Place place, Origin origin) {
    Context context = with_inherited(place, origin, most_links);
    const bool is_neither = origin.direction == Direction::forward && updates_weights(place, context.module);
    context.direction = is_neither ? Direction::none : origin.direction;
    return context;
  }

 private:
  static constexpr int most_links = 4;

  /// A backward op belongs where its forward op does. That can be a recomputed op, or with double backward a
  /// backward one, but such chains are short.
  Context with_inherited(Place place, Origin origin, int links_left) {
    Context context = at(place);
    if (origin.op == absent || links_left == 0) return context;

    // The ops of one node come together.
    if (const std::pair key(origin.op, links_left); inherited_.first != key)
      inherited_ = {key, with_inherited(place_of(ops_[origin.op]), origin_of(origin.op), links_left - 1)};
    const Context& inherited = inherited_.second;
    const bool has_own_module =
        origin.direction == Direction::recompute && ops_.innermost(Span::Kind::module, place) != absent;
    if (!has_own_module && inherited.module != StringId::empty) context.module = inherited.module;
    if (inherited.source != StringId::empty) context.source = inherited.source;
    if (inherited.range != StringId::empty) context.range = inherited.range;
    return context;
  }

  bool updates_weights(Place place, StringId module) const {
    for (SpanId id = ops_.innermost(Span::Kind::range, place); id != absent; id = ops_.parent(id)) {
      if (is_optimizer_[ops_[id].name] && !runs_closure(id, place)) return true;
    }
    return module == StringId::empty && prepares_update(place);
  }

  const TrainingLoop& loop_of(Place place) const {
    return loops_.by_process().at(trace_.process_of(place.thread));
  }

  /// An optimizer that is given a closure runs the forward and backward passes inside its step, before its
  /// own work. One that calls the closure again, as L-BFGS does, works between a backward pass and the next
  /// forward op.
  bool runs_closure(SpanId range, Place place) const {
    if (!is_optimizer_[ops_[range].name] || !is_optimizer_step(ops_.name_of(range))) return false;
    const SpanId module = ops_.innermost(Span::Kind::module, place);
    if (module != absent && ops_[module].start >= ops_[range].start) return true;
    const TrainingLoop& loop = loop_of(place);
    const Interval* last = last_begun(loop.backward, ops_[range].end);
    if (!last || last->start < ops_[range].start) return false;
    const Interval* passed = last_begun(loop.backward, place.time);
    if (!passed || passed->start < ops_[range].start || passed->holds(place.time)) return true;
    return passed < last && !starting_in(loop.forward, {passed->end, place.time}).empty();
  }

  /// Clipping and unscaling run between the last autograd node and the optimizer. A differentiated op in
  /// between shows that a forward pass ran there instead.
  bool prepares_update(Place place) const {
    if (place.thread == absent) return false;
    const TrainingLoop& loop = loop_of(place);
    const Interval* passed = last_begun(loop.backward, place.time);
    if (!passed || passed->end >= place.time) return false;
    const std::span<const Interval> updates = starting_in(loop.updates, {passed->end, max_time});
    if (updates.empty() || updates.front().start < place.time) return false;
    const Interval between{passed->end, updates.front().start};
    return starting_in(loop.forward, between).empty() && starting_in(loop.backward, between).empty();
  }

  const Trace& trace_;
  const OpTree& ops_;
  const TrainingLoops& loops_;
  const Steps& steps_;
  const BySpan<SpanId>& forward_ops_ = loops_.forward_ops();
  const std::unordered_map<SpanId, SpanId> recomputed_ = find_recomputed_ops(trace_, ops_, forward_ops_);
  std::pair<std::pair<SpanId, int>, Context> inherited_;  // the latest, by op and links
  std::set<ThreadId> backward_threads_;                   // those that run nothing else

  const PerName<bool> is_optimizer_{trace_.strings,
                                    [](std::string_view name) { return name.starts_with("Optimizer."); }};
};

/// XLA has no autograd nodes, but each of its ops tells its direction.
Direction direction_of_hlo(const Arguments& arguments) {
  for (const Direction direction : {Direction::forward, Direction::backward, Direction::recompute}) {
    if (name_of(direction) == hlo_direction(arguments)) return direction;
  }
  return Direction::none;
}

}  // namespace

std::vector<Context> contexts_at(std::span<const Place> places, const Trace& trace, const OpTree& ops,
                                 const TrainingLoops& loops, const Steps& steps) {
  ContextFinder finder(trace, ops, loops, steps);
  return transformed(places, [&](Place place) {
    const SpanId op = ops.innermost(Span::Kind::op, place);
    return finder.of(place, op == absent ? ContextFinder::Origin() : finder.origin_of(op));
  });
}

ByCall<CallOrigin> find_origins(const CallTable& table, const OpTree& ops, const TrainingLoops& loops,
                                const Steps& steps) {
  ContextFinder finder(table.trace, ops, loops, steps);
  const PerName<std::string_view> classes(
      table.trace.strings, [](std::string_view name) { return op_class_of(name, find_op(name)); });
  ByCall<CallOrigin> origins(table.calls.size());
  for (const CallId id : table.calls.ids()) {
    const Call& call = table.calls[id];
    CallOrigin& result = origins[id];
    if (call.op == absent) {
      result.context = finder.at(call.place);
      continue;
    }
    // A replayed op belongs where it was captured.
    const Span& op = ops[call.op];
    const bool is_inside = call.place.time >= op.start && call.place.time <= op.end;
    const ContextFinder::Origin origin = finder.origin_of(call.op);
    result.context = finder.of(is_inside ? Place{op.thread, call.place.time} : place_of(op), origin);
    if (!is_inside && result.context.range == StringId::empty)
      result.context.range = finder.at(call.place).range;
    if (op.arguments != absent && ops.name_of(call.op).starts_with(hlo_op_prefix))
      result.context.direction = direction_of_hlo(table.trace.arguments[op.arguments]);
    if (origin.direction == Direction::backward) result.forward_op = origin.op;
    result.op_class = classes[op.name];
    result.caller = ops[ops.outermost(call.op)].name;
  }
  return origins;
}

}  // namespace kprof
