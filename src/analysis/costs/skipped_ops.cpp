// Without reentry, checkpointing ends its second forward pass by an exception, at the last tensor that an op
// saves for the backward pass. An op saves its inputs before its work and its result after. Selective
// checkpointing also answers some ops from its store. Traces mark neither, so the ops inside must tell.

#include <algorithm>
#include <map>
#include <set>

#include "analysis/costs/discounts.h"
#include "core/text.h"
#include "ops/op_traits.h"

namespace kprof {
namespace {

constexpr std::string_view dispatch_mode = "PythonDispatchMode";

class SkippedOps {
 public:
  SkippedOps(const CallTable& table, const OpTree& ops)
      : trace_(table.trace), ops_(ops), inside_(trace_.spans.size()) {
    for (const Call& call : table.calls) {
      if (call.op != absent) look_inside(call.op);
    }
    for (const Call& call : table.calls) {
      if (call.context.direction == Direction::forward)
        in_forward_[key_of(call.op)] |= shows_its_work(call.op);
      if (call.context.direction == Direction::recompute) repeats_.push_back(call.op);
    }
  }

  std::set<SpanId> find() const {
    std::set<SpanId> skipped;
    for (const SpanId op : repeats_) {
      if (is_answered_from_store(op) || lacks_its_inner_ops(op)) skipped.insert(op);
    }
    // Many ops look the same whether or not they ran. The early stop is the default, so it is taken to be on
    // unless some pass went on to its end.
    const std::vector<SpanId> last = last_ops();
    if (std::ranges::any_of(last, [&](SpanId op) { return went_on(op); })) return skipped;
    for (const SpanId op : last) {
      if (saves_inputs_only(trace_.op_call(ops_[op])) &&
          (inside_[op].saves || in_forward_.contains(key_of(op))))
        skipped.insert(op);
    }
    return skipped;
  }

 private:
  /// What is directly inside an op.
  struct Inside {
    SpanId last = absent;  ///< Of the ops that do work.
    SpanId mode = absent;
    bool saves = false;
    bool has_node = false;
  };
  using Key = std::pair<StringId, ArgumentsId>;

  Key key_of(SpanId op) const { return {ops_[op].name, ops_[op].arguments}; }

  /// Ops come in order of time.
  void look_inside(SpanId op) {
    if (ops_.parent(op) == absent) return;
    Inside& inside = inside_[ops_.parent(op)];
    inside.has_node |= ops_.is_node(op);
    if (ops_.name_of(op) == "aten::detach") {
      inside.saves = true;
    } else if (ops_.name_of(op) == dispatch_mode) {
      inside.mode = op;
    } else {
      inside.last = op;
    }
  }

  /// Under autocast an op calls itself again, which says nothing of the inner call.
  bool shows_its_work(SpanId op) const {
    return inside_[op].last != absent && ops_[inside_[op].last].name != ops_[op].name;
  }

  bool has_work_inside(SpanId op) const {
    return inside_[op].last != absent || (inside_[op].mode != absent && !is_answered_from_store(op));
  }

  bool is_answered_from_store(SpanId op) const {
    return inside_[op].mode != absent && inside_[inside_[op].mode].last == absent;
  }

  bool lacks_its_inner_ops(SpanId op) const {
    const auto original = in_forward_.find(key_of(op));
    return ops_.spec_of(op) && is_matrix_work(ops_.spec_of(op)->family) && !has_work_inside(op) &&
           original != in_forward_.end() && original->second;
  }

  /// An addition saves nothing, so no early stop happens in one.
  bool went_on(SpanId op) const {
    return base_name(ops_.name_of(op)) == "add" ||
           (saves_inputs_only(trace_.op_call(ops_[op])) && has_work_inside(op));
  }

  /// Of each pass without reentry, the last op that autograd saw.
  std::vector<SpanId> last_ops() const {
    std::map<SpanId, SpanId> by_node;
    for (const SpanId op : repeats_) {
      const SpanId node = ops_.parent(op);
      if (node != absent && ops_.is_node(node) && !inside_[node].has_node &&
          !contains(ops_.name_of(node), "Checkpoint"))
        by_node[node] = op;
    }
    std::vector<SpanId> last;
    for (auto [node, op] : by_node) {
      while (inside_[op].last != absent && ops_[inside_[op].last].sequence != absent) op = inside_[op].last;
      last.push_back(op);
    }
    return last;
  }

  const Trace& trace_;
  const OpTree& ops_;
  BySpan<Inside> inside_;
  std::map<Key, bool> in_forward_;  // whether it has ops inside it there
  std::vector<SpanId> repeats_;
};

}  // namespace

std::vector<Discount> calls_that_were_skipped(const CallTable& table, const OpTree& ops,
                                              const ByCall<CallCost>& costs) {
  const auto is_repeat = [](const Call& call) { return call.context.direction == Direction::recompute; };
  if (!table.is_host_only() || std::ranges::none_of(table.calls, is_repeat)) return {};

  const std::set<SpanId> skipped = SkippedOps(table, ops).find();
  std::vector<Discount> discounts;
  for (const CallId id : table.calls.ids()) {
    if (std::holds_alternative<Cost>(*costs[id].estimate) && skipped.contains(table.calls[id].op))
      discounts.push_back({id, "checkpointing left its work undone", false});
  }
  return discounts;
}

}  // namespace kprof
