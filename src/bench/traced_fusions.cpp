#include "bench/traced_fusions.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "ops/families/attention_mask.h"

namespace kprof::bench {
namespace {

/// Null unless it was recorded, and is of this kind. The places are those of PyTorch's own ops.
template <typename Value>
const Value* argument(const OpCall& op, std::size_t place) {
  const bool is_there = op.name.starts_with("aten::") && op.arguments && place < op.arguments->items.size();
  return is_there ? std::get_if<Value>(&op.arguments->items[place].value) : nullptr;
}

/// The problem does not tell where its mask's diagonal lies, but its FLOPs do.
bool is_aligned_to_start(const Attention& problem, const Cost& cost) {
  const auto flops_with = [&](AttentionMask::Corner corner) {
    return kept_pairs(problem.queries, problem.keys, {corner, problem.behind, problem.ahead}) * 2 *
           problem.batch * problem.heads * (problem.head_size + problem.value_size);
  };
  using enum AttentionMask::Corner;
  return cost.work.flops == flops_with(top_left) && cost.work.flops != flops_with(bottom_right);
}

TracedFusion attention_of(const Attention& problem, const Cost& cost, const OpCall& op) {
  if (problem.sequences > 0) return {.refusal = "attention on packed sequences cannot be generated"};
  if (!problem.is_causal() && problem.behind != problem.ahead)
    return {.refusal = "attention with a lopsided window cannot be generated"};
  const auto* mask = argument<Tensor>(op, op.name.ends_with("for_cpu") ? 5 : 3);
  return {
      fmt::format("batch={},heads={},kv_heads={},queries={},keys={},d={},dv={},causal={},window={},align={}",
                  problem.batch, problem.heads, problem.kv_heads, problem.queries, problem.keys,
                  problem.head_size, problem.value_size, problem.is_causal(), problem.behind.value_or(-1) + 1,
                  is_aligned_to_start(problem, cost) ? "start" : "end"),
      mask && mask->rank() > 1 ? "runs without its mask or bias" : ""};
}

/// Each row is the last `axes` axes.
TracedFusion rows_of(const Shape& shape, std::size_t axes, const Cost& cost) {
  const std::int64_t length = element_count(Dims(shape).last(std::min(axes, shape.size()))).value();
  const std::int64_t rows = element_count(shape).value() / std::max<std::int64_t>(length, 1);
  const Count plain_bytes = (Count(rows) * 2 + 2) * length * size_of(cost.dtype);
  const bool does_more = cost.work.bytes.value() > plain_bytes.value() / 4 * 5 ||
                         std::get<Generic>(cost.problem).params.size() > 1;
  return {fmt::format("outer={},n={}", rows, length),
          does_more ? "runs without the mask, residual or cast that the call fuses" : ""};
}

TracedFusion softmax_of(const Shape& shape, const Cost& cost, const OpCall& op) {
  const auto* axis = argument<std::int64_t>(op, 1);
  const auto rank = std::ssize(shape);
  if (axis && *axis >= -rank && *axis < rank &&
      element_count(Dims(shape).subspan((*axis + rank) % rank + 1)) != 1)
    return {.refusal = "a softmax along another axis than the last cannot be generated"};
  TracedFusion fusion = rows_of(shape, 1, cost);
  if (!axis && op.name.starts_with("aten::") && fusion.note.empty())
    fusion.note = "its axis was not recorded, and is taken as the last";
  return fusion;
}

TracedFusion norm_of(const Shape& shape, const Cost& cost, const OpCall& op, bool may_have_bias) {
  const auto* normalised = argument<IntegerList>(op, 1);
  const auto* weight = argument<Tensor>(op, 2);
  const std::size_t axes_of_weight = weight ? weight->rank() : 1;
  const std::size_t axes = normalised ? normalised->size() : axes_of_weight;
  TracedFusion fusion = rows_of(shape, std::max<std::size_t>(axes, 1), cost);
  const auto lacks = [&](std::size_t place) {
    return argument<Tensor>(op, 0) && !argument<Tensor>(op, place);
  };
  if (lacks(2)) fusion.params += ",weight=0";
  if (may_have_bias && lacks(3)) fusion.params += ",bias=0";
  return fusion;
}

const Shape* shape_of(const Cost& cost) {
  const auto* generic = std::get_if<Generic>(&cost.problem);
  if (!generic || generic->params.empty() || generic->params[0].name != "shape") return nullptr;
  return std::get_if<Shape>(&generic->params[0].value);
}

}  // namespace

std::optional<TracedFusion> fusion_of(const Analysis& analysis, const Call& call) {
  const std::string_view kind = call.op_class;
  if (kind != "attention" && kind != "softmax" && kind != "rms_norm" && kind != "layer_norm")
    return std::nullopt;
  const std::string name = to_lower(analysis.op_of(call));
  if (contains(name, "backward") || contains(name, "bwd")) return std::nullopt;
  const Cost& cost = *call.cost();
  const OpCall op = call.op == absent ? OpCall() : analysis.trace.op_call(analysis.trace.spans[call.op]);
  if (kind == "attention") {
    const auto* problem = std::get_if<Attention>(&cost.problem);
    return problem ? std::optional(attention_of(*problem, cost, op)) : std::nullopt;
  }
  const Shape* shape = shape_of(cost);
  if (!shape) return std::nullopt;
  return kind == "softmax" ? softmax_of(*shape, cost, op) : norm_of(*shape, cost, op, kind == "layer_norm");
}

}  // namespace kprof::bench
