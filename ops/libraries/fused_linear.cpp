#include "core/text.h"
#include "ops/libraries/function_operands.h"
#include "ops/libraries/training_tables.h"

// Layers that launch their products themselves, with no aten op: Transformer Engine's, Megatron's, apex's and
// grouped ones. What lies between a layer's kernels is scratch space, and a norm in front adds no FLOPs, so
// that MFU counts only products.

namespace kprof {
namespace {

struct Layer {
  Tensor input;
  TensorList weights;  ///< Each is [n, k], and takes the result of the one before. Those of one expert.
  Count tokens = rows_of(input.shape);
  Count rows = tokens;  ///< Of the products. A token that goes to several experts has a row for each.
  Count experts = 1;    ///< Those that are read.
  Count bias_bytes;
  Count norm_bytes;  ///< Of the norm's parameters. Zero without a norm.
  bool is_grouped = false;
  bool is_routed = false;

  std::int64_t width() const { return weights.back().shape[0]; }
  Count flops(const Tensor& weight) const { return 2 * rows * element_count(weight.shape); }
  Count bytes(const Tensor& weight) const { return experts * dense_bytes(weight); }
  Count input_bytes() const { return tokens * input.shape.back() * size_of(input.dtype); }
  Count output_rows() const { return weights.size() > 1 ? tokens : rows; }
};

Layer layer_of(const Tensor& input, TensorList weights) {
  std::int64_t features = input.shape.back();
  for (const Tensor& weight : weights) {
    require(weight.rank() == 2, "a weight is no matrix");
    const bool is_gated = &weight != &weights.front() && features == 2 * Count(weight.shape[1]);
    require(features == weight.shape[1] || is_gated, "the inner dimensions differ");
    features = weight.shape[0];
  }
  return {input, std::move(weights)};
}

/// Vectors between the input and the first weight are a norm's, and later ones are biases.
Layer with_vectors(Operands& op, Layer layer) {
  int matrices = 0;
  for (const Tensor& tensor : floating_tensors(op, 1, 1)) {
    if (tensor.rank() > 1) {
      ++matrices;
    } else {
      (matrices == 1 ? layer.norm_bytes : layer.bias_bytes) += bytes_of(tensor);
    }
  }
  return layer;
}

// A weight may be followed by its fp8 copy.

Layer weight_first(Operands& op) {
  const TensorList matrices = floating_tensors(op, 2, 2);
  return with_vectors(op, layer_of(matrices.back(), {matrices.front()}));
}

Layer input_first(Operands& op) {
  const TensorList matrices = floating_tensors(op, 2, 2);
  return with_vectors(op, layer_of(matrices[0], {matrices[1]}));
}

Layer mlp(Operands& op) {
  const TensorList matrices = floating_tensors(op, 2, 3);
  return with_vectors(op, layer_of(matrices[0], {matrices[1], matrices.back()}));
}

/// An expert without rows is not read.
Layer routed(Operands& op, Layer layer, std::int64_t experts) {
  const std::optional<IntegerList> splits = op.first_integer_list();
  layer.is_grouped = true;
  layer.is_routed = !splits || std::ssize(*splits) != experts;
  if (layer.is_routed) op.bound_from_above("which experts are read is data");
  layer.experts = layer.is_routed
                      ? std::min<Count>(experts, layer.rows)
                      : std::ranges::count_if(*splits, [](std::int64_t rows) { return rows > 0; });
  return layer;
}

/// One expert's weight from a stack of them, which is stored either way round.
Tensor expert_of(const Tensor& stack, std::int64_t features) {
  require(stack.rank() == 3, "the experts' weights are no stack of matrices");
  const bool is_transposed = stack.shape[2] != features && stack.shape[1] == features;
  return {{stack.shape[is_transposed ? 2 : 1], stack.shape[is_transposed ? 1 : 2]}, {}, stack.dtype};
}

/// The input, then a weight for each expert or one stack. Indices longer than the input gather its rows.
Layer grouped(Operands& op) {
  const TensorList matrices = floating_tensors(op, 2, 2);
  const Tensor& input = matrices[0];
  const Tensor& first = matrices[1];
  const bool is_stack = first.rank() == 3;
  const std::int64_t experts =
      is_stack ? first.shape[0]
               : std::ranges::count(matrices.begin() + 1, matrices.end(), first.shape, &Tensor::shape);
  Layer layer = layer_of(input, {is_stack ? expert_of(first, input.shape.back()) : first});
  Count bias;
  for (const Tensor& tensor : op.all_tensors()) {
    if (tensor.rank() != 1) continue;
    if (is_floating(tensor.dtype) && tensor.shape[0] == layer.width()) bias = bytes_of(tensor);
    if (!is_floating(tensor.dtype) && tensor.shape[0] != experts)
      layer.rows = std::max<Count>(layer.rows, tensor.shape[0]);
  }
  layer = routed(op, std::move(layer), experts);
  layer.bias_bytes = layer.experts * bias;
  return layer;
}

Layer mixture(Operands& op) {
  const Tensor input = floating_tensors(op, 2, 1).front();
  const Tensor up = op.tensor("gate_up");
  Layer layer = layer_of(input, {expert_of(up, input.shape.back()), expert_of(op.tensor("down"), -1)});
  layer.rows = element_count(op.tensor("choices").shape);
  return routed(op, std::move(layer), up.shape[0]);
}

/// The shape that an op allocates in `dtype`, or gathers into.
Dims made_by(const OpCall& inner, Dtype dtype) {
  if (contains(inner.name, "allgather") && inner.first_tensor()) return inner.first_tensor()->shape;
  if (inner.name != "aten::empty" || !inner.arguments || inner.arguments->items.size() < 2) return {};
  const auto* shape = std::get_if<IntegerList>(&inner.arguments->items[0].value);
  const auto* type = std::get_if<std::int64_t>(&inner.arguments->items[1].value);
  return shape && type && dtype_from_scalar_type(*type) == dtype ? *shape : Dims();
}

/// The most rows among the activations that the ops inside the call make. Zero if they make none.
Count rows_inside(const Operands& op, const Layer& layer) {
  Count most;
  for (const OpCall& inner : op.surroundings().inside) {
    const Dims shape = made_by(inner, layer.input.dtype);
    const auto is_like = [&](const Tensor& weight) {
      return std::ranges::is_permutation(shape, weight.shape);
    };
    if (shape.size() < 2 || std::ranges::any_of(layer.weights, is_like)) continue;
    const bool is_activation = shape.back() == layer.width() || shape.back() == layer.input.shape.back();
    if (is_activation && rows_of(shape).value() % layer.rows.value() == 0)
      most = std::max(most, rows_of(shape));
  }
  return most;
}

/// Where Transformer Engine passes its options one by one, `tp_size` is the first integer over 1, and the
/// flags `sequence_parallel` and `tensor_parallel` follow it.
std::int64_t sequence_parallel_ranks(const Operands& op) {
  const IntegerList numbers = op.all_integers();
  const auto size = std::ranges::find_if(numbers, [](std::int64_t number) { return number > 1; });
  return numbers.end() - size > 2 && size[1] == 1 && size[2] == 1 ? *size : 1;
}

/// Under sequence parallelism a column-parallel layer gathers the other ranks' rows first. Its mode is a
/// string, which the profiler drops. `known` is a number of rows that the products are seen to have.
Layer gathered(Operands& op, Layer layer, Count known = 0) {
  if (layer.is_grouped || layer.rows == 0) return layer;
  Count rows = rows_inside(op, layer);
  if (const std::int64_t ranks = sequence_parallel_ranks(op); rows == 0 && ranks > 1) {
    const bool gathers = layer.norm_bytes > 0;
    op.assume(gathers ? "taken to gather its input from all ranks" : "taken not to gather its input");
    if (gathers) rows = layer.rows * ranks;
  } else if (rows > layer.rows) {
    op.assume("rows taken from the ops inside it");
  }
  layer.tokens = layer.rows = std::max({layer.rows, rows, known});
  return layer;
}

std::vector<LaunchedKernel> kernels_of(const Operands& op, Family family) {
  return filtered(op.surroundings().kernels,
                  [&](const LaunchedKernel& kernel) { return kernel.family == family && !kernel.is_helper; });
}

/// Under autocast and fp8 recipes the layer casts its operands itself, so only its kernels tell the type.
Dtype type_of_products(const Operands& op, const Layer& layer) {
  for (const LaunchedKernel& kernel : kernels_of(op, Family::gemm)) {
    if (is_floating(kernel.dtype) && size_of(kernel.dtype) < size_of(layer.input.dtype)) return kernel.dtype;
  }
  return layer.input.dtype;
}

Count output_bytes(const Operands& op, const Layer& layer) {
  return layer.output_rows() * layer.width() * std::max(size_of(type_of_products(op, layer)), 2);
}

Cost cost_of(const Operands& op, const Layer& layer, std::vector<Stage> stages) {
  Cost cost{.dtype = type_of_products(op, layer), .stages = std::move(stages), .is_routed = layer.is_routed};
  for (const Stage& stage : cost.stages) cost.work = cost.work + stage.work;
  const Shape& first = layer.weights.front().shape;
  if (layer.weights.size() == 1) {
    cost.problem = Gemm{.m = layer.rows.value(), .n = first[0], .k = first[1], .b_transposed = true};
  } else {
    cost.problem =
        Generic{{{"m", Shape{layer.rows.value()}}, {"up", first}, {"down", layer.weights.back().shape}}};
  }
  return cost;
}

template <Layer (*find_layer)(Operands&)>
Cost forward(Operands& op) {
  const Layer layer = gathered(op, find_layer(op));
  std::vector<Stage> stages;
  if (layer.norm_bytes > 0) stages.push_back({Family::norm, {0, layer.norm_bytes}});
  for (const Tensor& weight : layer.weights)
    stages.push_back({Family::gemm, {layer.flops(weight), layer.bytes(weight)}});
  stages.front().work.bytes += layer.input_bytes();
  stages.back().work.bytes += layer.bias_bytes + output_bytes(op, layer);
  Cost cost = cost_of(op, layer, std::move(stages));
  cost.backward = cost.work;
  return cost;
}

/// How many gradients the node computes itself. Frozen weights need none, and Megatron leaves the input's to
/// an aten op. An unnamed kernel may be a product.
int gradients_of(const Operands& op, const Layer& layer) {
  const auto is_product = [](const OpCall& inner) {
    const OpSpec* spec = find_op(inner.name);
    return spec && spec->family == Family::gemm;
  };
  if (std::ranges::any_of(op.surroundings().inside, is_product)) return 1;
  const auto named = std::ssize(kernels_of(op, Family::gemm));
  const auto kernels = named > 0 ? named : std::ssize(kernels_of(op, Family::other));
  return kernels == 1 || kernels == layer.experts * std::ssize(layer.weights) ? 1 : 2;
}

/// From the last weight to the first, the input's gradient and then the weight's. The gradient that comes in
/// is read once.
template <Layer (*find_layer)(Operands&)>
Cost backward(Operands& op) {
  std::optional<Operands> call = op.forward();
  if (!call) lack("its forward op, which has the weights, is not in the trace");
  op.assume("from the forward op's arguments");
  const Layer layer = gathered(*call, find_layer(*call), rows_of(op.tensor("grad").shape));
  const int gradients = gradients_of(op, layer);
  std::vector<Stage> stages;
  for (auto weight = layer.weights.rbegin(); weight != layer.weights.rend(); ++weight) {
    const Count input = &*weight == &layer.weights.front() ? layer.input_bytes() : 0;
    stages.insert(stages.end(), gradients,
                  {Family::gemm, {layer.flops(*weight), layer.bytes(*weight) + input}});
  }
  stages.front().work.bytes += output_bytes(op, layer);
  stages.back().work.bytes += layer.norm_bytes * gradients + layer.bias_bytes * (gradients - 1);
  return cost_of(op, layer, std::move(stages));
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"_Linear", "fused_linear", forward<weight_first>},
    {"_LinearBackward", "fused_linear", backward<weight_first>, "grad"},
    {"_LayerNormLinear LinearWithGradAccumulationAndAsyncCommunication LinearWithFrozenWeight "
     "RouterGatingLinearFunction FusedDenseFunc DenseNoBiasFunc", "fused_linear", forward<input_first>},
    {"_LayerNormLinearBackward LinearWithGradAccumulationAndAsyncCommunicationBackward "
     "LinearWithFrozenWeightBackward RouterGatingLinearFunctionBackward FusedDenseFuncBackward "
     "DenseNoBiasFuncBackward", "fused_linear", backward<input_first>, "grad"},
    {"_LayerNormMLP FusedDenseGeluDenseFunc", "fused_linear", forward<mlp>},
    {"_LayerNormMLPBackward FusedDenseGeluDenseFuncBackward", "fused_linear", backward<mlp>, "grad"},
    {"_GroupedLinear GroupedGemm", "fused_linear", forward<grouped>},
    {"_GroupedLinearBackward GroupedGemmBackward", "fused_linear", backward<grouped>, "grad"},
    {"LigerFusedMoEFunction", "fused_linear", forward<mixture>, "_ gate_up down choices _"},
    {"LigerFusedMoEFunctionBackward", "fused_linear", backward<mixture>, "grad"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> fused_linear_ops() { return ops; }

}  // namespace kprof
