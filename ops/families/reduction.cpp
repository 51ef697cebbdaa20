
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

/// No `dim`, or an empty list, means every dimension.
Shape reduced_shape(Operands& op, const Tensor& input) {
  const std::optional<std::int64_t> keep = op.integer("keepdim", 0);
  const IntegerList dims = op.integers("dim").value_or(IntegerList());
  if (!keep && dims.empty() && input.rank() > 1) op.assume("dimensions not recorded, taken as all");
  std::vector<bool> reduced(input.rank() + 1, dims.empty());
  for (const std::int64_t dim : dims) reduced[axis_of(dim, input)] = true;
  Shape shape;
  for (std::size_t axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || keep == 1) shape.push_back(reduced[axis] ? 1 : input.shape[axis]);
  }
  return shape;
}

/// `second` is the type of a second result of the same shape, if there is one.
Cost one_pass(const Tensor& input, const Tensor& output, Dtype second = Dtype::unknown) {
  return streaming_cost(input, output, element_count(input.shape),
                        bytes_of(input) + bytes_of(output.shape, second));
}

Dtype accumulated(const Operands& op, const Tensor& input) {
  return requested_dtype(op, is_floating(input.dtype) ? input.dtype : Dtype::i64);
}

Cost sum(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return one_pass(input, {reduced_shape(op, input), {}, accumulated(op, input)});
}

/// `unknown` stands for the input's own type.
template <Dtype result>
Cost reduce_to(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return one_pass(input, {reduced_shape(op, input), {}, result == Dtype::unknown ? input.dtype : result});
}

Cost two_statistics(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return one_pass(input, {reduced_shape(op, input), {}, input.dtype}, input.dtype);
}

/// Along a dimension these give the positions too. `max(a, b)` is pointwise.
Cost select(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  if (const std::optional<Tensor> other = op.optional_tensor("dim")) {
    const Tensor output{broadcast(input.shape, other->shape).value_or(input.shape), {}, input.dtype};
    return streaming_cost(output, output, element_count(output.shape), bytes_of(input) + bytes_of(*other));
  }
  const bool has_dimension = op.takes("dim") && !op.is_none("dim");
  return one_pass(input, {reduced_shape(op, input), {}, input.dtype},
                  has_dimension ? Dtype::i64 : Dtype::unknown);
}

Cost compare_all(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return streaming_cost(input, {{}, {}, Dtype::boolean}, element_count(input.shape),
                        bytes_of(op.named_tensors()));
}

/// The size of the result is data, or is small beside the input.
Cost summarise(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  op.assume("its result is not counted");
  Cost cost = streaming_cost(input, input, element_count(input.shape), 0);
  cost.work.bytes = bytes_of(op.named_tensors());
  cost.output_shape.reset();
  return cost;
}

Cost scan(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return one_pass(input, {input.shape, {}, accumulated(op, input)});
}

Cost with_positions(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return one_pass(input, {input.shape, {}, input.dtype}, Dtype::i64);
}

Cost top_k(Operands& op) {
  const Tensor input = op.tensor("self");
  const std::optional<std::int64_t> k = op.integer("k");
  if (!k) op.bound_from_above("k not recorded");
  require(input.rank() > 0 && k.value_or(0) >= 0, "the input has no dimensions, or k is negative");
  Tensor output{input.shape, {}, input.dtype};
  if (k) output.shape[axis_argument(op, input, -1)] = *k;
  return one_pass(input, output, Dtype::i64);
}

/// Only the element that each target picks is needed, and only that one has a gradient. The zeros in the
/// rest of the gradient are an op of their own.
Cost negative_log_likelihood(Operands& op) {
  const Tensor input = op.tensor("self");
  const Tensor targets = op.tensor_or_scalar("index");
  const Count needed = bytes_of(targets) + bytes_of_each(op, "weight") + bytes_of(targets.shape, input.dtype);
  const Work backward{element_count(targets.shape), needed + bytes_of_each(op, "grad")};
  const Tensor output{op.integer("reduction") == 0 ? targets.shape : Shape(), {}, input.dtype};
  Cost cost = streaming_cost(input, output, backward.flops, needed);
  cost.backward = backward;
  if (op.takes("grad")) {
    cost.work = backward;
    cost.output_shape = input.shape;
  }
  return cost;
}

constexpr auto reduce = reduce_to<Dtype::unknown>;

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"sum nansum prod mean nanmean", "", sum, "self dim keepdim dtype | self dtype"},
    {"amax amin logsumexp", "", reduce, "self dim keepdim"},
    {"max min median nanmedian mode", "", select, "self dim keepdim | self dim | self"},
    {"kthvalue", "", select, "self _ dim keepdim"},
    {"argmax argmin", "", reduce_to<Dtype::i64>, "self dim keepdim"},
    {"count_nonzero", "", reduce_to<Dtype::i64>, "self dim"},
    {"all any", "", reduce_to<Dtype::boolean>, "self dim keepdim | self"},
    {"var std", "", reduce, "self dim _ keepdim | self _"},
    {"var_mean std_mean", "", two_statistics, "self dim _ keepdim | self _"},
    {"aminmax", "", two_statistics, "self dim keepdim"},
    {"norm linalg_vector_norm", "vector_norm", sum, "self _ dim keepdim dtype | self _ dim keepdim | self _ dtype | self _"},
    {"multinomial histc _unique _unique2 unique_consecutive unique_dim _assert_async", "", summarise, "self ..."},
    {"bincount", "", summarise, "self weights ..."},
    {"equal", "", compare_all, "self other"},
    {"cumsum cumprod", "", scan, "self _ dtype"},
    {"_cumsum _cumprod logcumsumexp _logcumsumexp", "", scan, "self _"},
    {"sort cummax cummin _cummax_helper _cummin_helper", "", with_positions, "self"},
    {"topk", "", top_k, "self k dim"},
    {"nll_loss nll_loss_forward nll_loss2d nll_loss2d_forward", "nll_loss", negative_log_likelihood,
     "self index weight reduction"},
    {"nll_loss_backward nll_loss2d_backward", "nll_loss", negative_log_likelihood, "grad self index weight reduction"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> reduction_ops() { return ops; }

}  // namespace kprof
