// Without reentry, checkpointing ends its second forward pass by an exception, at the last tensor that an op
// saves for the backward pass. An op saves its inputs before its work and its result after. Selective
// checkpointing also answers some ops from its store. Traces mark neither, so the ops inside must tell.

#include <algorithm>
#include <map>
#include <set>

#include "analysis/passes.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr std::string_view dispatch_mode = "PythonDispatchMode";

/// By PyTorch's derivatives.yaml. `pow` saves its result too unless the exponent is a number.
bool saves_only_inputs(const OpCall& call) {
  static const std::vector<std::string_view> names = split(
      "mm addmm bmm baddbmm addbmm mv addmv dot _grouped_mm convolution mul mul_ div div_ addcmul addcdiv "
      "lerp "
      "gelu silu mish softplus leaky_relu elu hardtanh hardswish hardsigmoid glu threshold _prelu_kernel sin "
      "cos log log1p abs erf clamp clamp_min clamp_max maximum minimum where masked_fill masked_fill_ "
      "embedding index index_select gather avg_pool2d avg_pool3d _adaptive_avg_pool2d var mse_loss "
      "smooth_l1_loss huber_loss binary_cross_entropy binary_cross_entropy_with_logits",
      ' ');
  std::string_view name = call.name;
  if (!consume_prefix(name, "aten::")) return false;
  if (name != "pow") return std::ranges::count(names, name) > 0;
  return call.first_tensor() && call.arguments->items.size() == 2 &&
         !std::holds_alternative<Tensor>(call.arguments->items[1].value);
}

class SkippedOps {
 public:
  SkippedOps(const Analysis& analysis, const OpTree& ops)
      : trace_(analysis.trace), ops_(ops), inside_(trace_.spans.size()) {
    for (const Call& call : analysis.calls) look_inside(call.op);
    for (const Call& call : analysis.calls) {
      if (call.context.direction == Direction::forward)
        in_forward_[key_of(call.op)] |= shows_its_work(call.op);
      if (call.context.direction == Direction::recompute) repeats_.push_back(call.op);
    }
  }

  std::set<Index> find() const {
    std::set<Index> skipped;
    for (const Index op : repeats_) {
      if (is_answered_from_store(op) || lacks_its_inner_ops(op)) skipped.insert(op);
    }
    // Many ops look the same whether or not they ran. The early stop is the default, so it is taken to be on
    // unless some pass went on to its end.
    const std::vector<Index> last = last_ops();
    if (std::ranges::any_of(last, [&](Index op) { return went_on(op); })) return skipped;
    for (const Index op : last) {
      if (saves_only_inputs(trace_.op_call(ops_[op])) &&
          (inside_[op].saves || in_forward_.contains(key_of(op))))
        skipped.insert(op);
    }
    return skipped;
  }

 private:
  /// What is directly inside an op.
  struct Inside {
    Index last = absent;  ///< Of the ops that do work.
    Index mode = absent;
    bool saves = false;
    bool has_node = false;
  };
  using Key = std::pair<StringId, Index>;

  Key key_of(Index op) const { return {ops_[op].name, ops_[op].arguments}; }

  /// Ops come in order of time.
  void look_inside(Index op) {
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
  bool shows_its_work(Index op) const {
    return inside_[op].last != absent && ops_[inside_[op].last].name != ops_[op].name;
  }

  bool has_work_inside(Index op) const {
    return inside_[op].last != absent || (inside_[op].mode != absent && !is_answered_from_store(op));
  }

  bool is_answered_from_store(Index op) const {
    return inside_[op].mode != absent && inside_[inside_[op].mode].last == absent;
  }

  bool lacks_its_inner_ops(Index op) const {
    const auto original = in_forward_.find(key_of(op));
    return ops_.spec_of(op) && is_matrix_work(ops_.spec_of(op)->family) && !has_work_inside(op) &&
           original != in_forward_.end() && original->second;
  }

  /// An addition saves nothing, so no early stop happens in one.
  bool went_on(Index op) const {
    return base_name(ops_.name_of(op)) == "add" ||
           (saves_only_inputs(trace_.op_call(ops_[op])) && has_work_inside(op));
  }

  /// Of each pass without reentry, the last op that autograd saw.
  std::vector<Index> last_ops() const {
    std::map<Index, Index> by_node;
    for (const Index op : repeats_) {
      const Index node = ops_.parent(op);
      if (node != absent && ops_.is_node(node) && !inside_[node].has_node &&
          !contains(ops_.name_of(node), "Checkpoint"))
        by_node[node] = op;
    }
    std::vector<Index> last;
    for (auto [node, op] : by_node) {
      while (inside_[op].last != absent && ops_[inside_[op].last].sequence != absent) op = inside_[op].last;
      last.push_back(op);
    }
    return last;
  }

  const Trace& trace_;
  const OpTree& ops_;
  std::vector<Inside> inside_;
  std::map<Key, bool> in_forward_;  // whether it has ops inside it there
  std::vector<Index> repeats_;
};

}  // namespace

void discount_skipped_ops(Analysis& analysis, const OpTree& ops) {
  const auto is_repeat = [](const Call& call) { return call.context.direction == Direction::recompute; };
  if (!analysis.is_host_only() || std::ranges::none_of(analysis.calls, is_repeat)) return;
  const std::set<Index> skipped = SkippedOps(analysis, ops).find();
  std::map<const Estimate*, const Estimate*> emptied;
  for (Call& call : analysis.calls) {
    if (!call.cost() || !skipped.contains(call.op)) continue;
    const Estimate*& empty = emptied[call.estimate];
    if (!empty) {
      empty = analysis.keep(Cost{.problem = call.cost()->problem,
                                 .dtype = call.cost()->dtype,
                                 .caveat = "checkpointing left its work undone",
                                 .params = call.cost()->params});
    }
    call.estimate = empty;
    for (const Index launch : call.launches) analysis.launches[launch].work = {};
  }
}

}  // namespace kprof
