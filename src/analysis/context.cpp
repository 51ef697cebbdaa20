#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/backward_links.h"
#include "analysis/passes.h"
#include "analysis/recompute.h"
#include "analysis/steps.h"

namespace kprof {
namespace {

class ContextFinder {
 public:
  ContextFinder(const Trace& trace, const OpTree& ops) : trace_(trace), ops_(ops) {
    for (Index node = 0; node < std::ssize(forward_ops_); ++node) {
      if (forward_ops_[node] != absent) backward_threads_.insert(ops[node].thread);
    }
    for (const Index op : forward_ops_) {
      if (op != absent && !ops.is_node(ops.outermost(op))) backward_threads_.erase(ops[op].thread);
    }
    find_update_phases();
  }

  struct Origin {
    Direction direction = Direction::forward;
    Index op = absent;  ///< The forward op that this one differentiates or repeats.
  };

  Origin origin_of(Index op) const {
    Index inner = absent;
    Index node = op;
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
                    .module = name_around(Span::Kind::module, place),
                    .source = name_around(Span::Kind::frame, place)};
    for (Index range = ops_.innermost(Span::Kind::range, place); range != absent;
         range = ops_.parent(range)) {
      const StringId name = ops_[range].name;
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
    const auto prefer = [](StringId first, StringId second) {
      return first != StringId::empty ? first : second;
    };
    const bool is_repeat = origin.direction == Direction::recompute && runs_in_own_module(place);
    context.module = is_repeat ? context.module : prefer(inherited.module, context.module);
    context.source = prefer(inherited.source, context.source);
    context.range = prefer(inherited.range, context.range);
    return context;
  }

 private:
  /// Clipping and unscaling run between the last autograd node and the optimizer. A differentiated op in
  /// between shows that a forward pass ran there instead.
  void find_update_phases() {
    enum class Event : std::uint8_t { forward_ends, backward_ends, optimizer_starts };
    std::vector<std::pair<Moment, Event>> events;
    for (Index i = 0; i < std::ssize(trace_.spans); ++i) {
      const Span& span = ops_[i];
      if (span.kind == Span::Kind::range && trace_.strings[span.name].starts_with("Optimizer.step"))
        events.emplace_back(moment_of({span.thread, span.start}), Event::optimizer_starts);
      if (span.kind == Span::Kind::op && ops_.is_node(i) && ops_.parent(i) == absent)
        events.emplace_back(moment_of({span.thread, span.end}), Event::backward_ends);
      if (const Index op = forward_ops_[i]; op != absent)
        events.emplace_back(moment_of({ops_[op].thread, ops_[op].end}), Event::forward_ends);
    }
    std::ranges::sort(events);
    for (std::size_t i = 1; i < events.size(); ++i) {
      const auto& [from, first] = events[i - 1];
      const auto& [to, second] = events[i];
      if (first == Event::backward_ends && second == Event::optimizer_starts && from.first == to.first)
        update_phases_[to] = from;
    }
  }

  using Moment = std::pair<std::int64_t, Nanoseconds>;  // in a process
  Moment moment_of(Place place) const { return {trace_.threads[place.thread].process, place.time}; }

  bool prepares_update(Place place) const {
    if (place.thread == absent) return false;
    const auto phase = update_phases_.lower_bound(moment_of(place));
    return phase != update_phases_.end() && phase->second < moment_of(place);
  }

  bool runs_in_own_module(Place place) const { return ops_.innermost(Span::Kind::module, place) != absent; }

  StringId name_around(Span::Kind kind, Place place) const {
    const Index span = ops_.innermost(kind, place);
    return span == absent ? StringId::empty : ops_[span].name;
  }

  const Trace& trace_;
  const OpTree& ops_;
  const std::vector<Index> forward_ops_ = link_nodes_to_forward_ops(trace_, ops_);
  const std::unordered_map<Index, Index> recomputed_ = find_recomputed_ops(trace_, ops_, forward_ops_);
  std::set<Index> backward_threads_;        // those that run nothing else
  std::map<Moment, Moment> update_phases_;  // their starts, by their ends
  const Steps steps_{trace_};
  const PerName<bool> is_optimizer_{trace_.strings,
                                    [](std::string_view name) { return name.starts_with("Optimizer."); }};
};

}  // namespace

void place_calls(Analysis& analysis, const OpTree& ops) {
  const ContextFinder finder(analysis.trace, ops);
  const PerName<std::string_view> classes(
      analysis.trace.strings, [](std::string_view name) { return op_class_of(name, find_op(name)); });
  for (Call& call : analysis.calls) {
    if (call.op == absent) {
      call.context = finder.at(call.place);
      call.context.direction = Direction::none;
      continue;
    }
    // A replayed op belongs where it was captured.
    const Span& op = ops[call.op];
    const bool is_inside = call.place.time >= op.start && call.place.time <= op.end;
    const ContextFinder::Origin origin = finder.origin_of(call.op);
    call.context = finder.of(is_inside ? Place{op.thread, call.place.time} : place_of(op), origin);
    if (!is_inside && call.context.range == StringId::empty) call.context.range = finder.at(call.place).range;
    if (origin.direction == Direction::backward) call.forward_op = origin.op;
    call.op_class = classes[op.name];
    call.caller = ops[ops.outermost(call.op)].name;
  }
}

}  // namespace kprof
