#include "ops/libraries/xla/products.h"

#include <algorithm>

#include "core/text.h"

namespace kprof::xla {
namespace {

/// One operand of a dot, whose other dimensions are rows on the left and columns on the right.
struct Side {
  Count batch = 1;
  Count contracted = 1;
  Count others = 1;
  bool is_contracted_innermost = false;
};

Side side_of(const Tensor& tensor, Dims batch, Dims contracted) {
  constexpr std::size_t most_dimensions = 64;
  require(tensor.rank() <= most_dimensions, "an operand has too many dimensions");
  Side side;
  std::int64_t least_stride = INT64_MAX;
  std::size_t listed = 0;
  for (std::int64_t axis = 0; axis < std::ssize(tensor.shape); ++axis) {
    const bool is_batch = std::ranges::count(batch, axis) > 0;
    const bool is_contracted = std::ranges::count(contracted, axis) > 0;
    listed += is_batch || is_contracted ? 1 : 0;
    Count& of_matrix = is_contracted ? side.contracted : side.others;
    (is_batch ? side.batch : of_matrix) *= tensor.shape[axis];
    if (is_batch || tensor.shape[axis] == 1 || stride_at(tensor, axis) >= least_stride) continue;
    least_stride = stride_at(tensor, axis);
    side.is_contracted_innermost = is_contracted;
  }
  require(listed == batch.size() + contracted.size(), "a dimension is out of range");
  return side;
}

/// As [batch, heads, sequence, size].
Tensor heads_first(const Node& operand, Dims batch_dimensions) {
  Tensor tensor{operand.result().shape, {}, operand.result().dtype};
  require(tensor.rank() == 4, "an operand has not four dimensions");
  if (batch_dimensions[1] == 2) std::swap(tensor.shape[1], tensor.shape[2]);
  return tensor;
}

}  // namespace

bool is_dot(std::string_view op) {
  return op == "dot" || op == "__cublas$gemm" || op == "__cublas$lt$matmul" || op == "__cublas$lt$matmul$f8";
}

Cost cost_of_dot(const Node& dot) {
  if (std::ranges::count(dot.attributes, "lhs_batch_dimensions", &Argument::keyword) == 0)
    lack("its contracted dimensions were not recorded");
  const Tensor& left = dot.operand(0).result();
  const Side a =
      side_of(left, dot.integers("lhs_batch_dimensions"), dot.integers("lhs_contracting_dimensions"));
  const Side b = side_of(dot.operand(1).result(), dot.integers("rhs_batch_dimensions"),
                         dot.integers("rhs_contracting_dimensions"));
  require(a.batch == b.batch && a.contracted == b.contracted, "the inner dimensions differ");
  const bool has_depth = a.contracted > 1;
  return {.work = {2 * a.batch * a.others * b.others * a.contracted, 0},
          .problem = Gemm{.batch = a.batch.value(),
                          .m = a.others.value(),
                          .n = b.others.value(),
                          .k = a.contracted.value(),
                          .a_transposed = has_depth && a.others > 1 && !a.is_contracted_innermost,
                          .b_transposed = has_depth && b.others > 1 && b.is_contracted_innermost},
          .dtype = left.dtype,
          .output_shape = dot.result().shape};
}

// The operands are those that jax.nn.dot_product_attention gives it.
Cost cost_of_attention(const Node& call, Operands& op) {
  const Dims batch = call.integers("batch_dimensions");
  if (batch.size() != 2) lack("the layout of its operands was not recorded");
  if (call.integer("is_paged_attention") != 0) lack("the lengths of paged keys are data");
  const std::string_view mask = call.text("mask_type");
  if (contains(mask, "PADDING") || call.integer("max_seg_per_batch") > 1)
    op.bound_from_above("sequence lengths are data");
  if (mask == "ALIBI") op.bound_from_above("its mask may be causal");

  const bool is_backward = contains(call.op, "Backward");
  Arguments arguments{{
      {heads_first(call.operand(0), batch), "query"},
      {heads_first(call.operand(1), batch), "key"},
      {heads_first(call.operand(2), batch), "value"},
      {std::int64_t{contains(mask, "CAUSAL") || call.integer("is_causal_mask") != 0}, "is_causal"},
      {call.integer("sliding_window_length"), "window_size"},
  }};
  if (contains(call.op, "Bias"))
    arguments.items.push_back({call.operand(is_backward ? 5 : 3).result(), "attn_mask"});
  Cost cost = op.cost_as("scaled_dot_product_attention", arguments);
  if (is_backward) cost.work = cost.backward.value();
  cost.output_shape = call.result().shape;
  return cost;
}

}  // namespace kprof::xla
