#include "ops/libraries/function_operands.h"
#include "ops/libraries/training_tables.h"

// The activations and rotary embeddings of Megatron, apex, Transformer Engine, Liger and Unsloth.

namespace kprof {
namespace {

/// Reads every tensor, such as a second factor or a bias, and writes one like the first.
Cost activate(Operands& op) {
  const TensorList tensors = filled_tensors(op);
  const Tensor& input = tensors.front();
  return streaming_cost(input, input, element_count(input.shape), bytes_of(tensors));
}

Cost activate_halves(Operands& op) {
  const TensorList tensors = filled_tensors(op);
  const Tensor result = half_of(tensors.front(), tensors.front().dtype);
  return streaming_cost(tensors.front(), result, element_count(result.shape), bytes_of(tensors));
}

/// Reads the gradient and the saved inputs, which are like it, and writes a gradient for each.
template <int inputs>
Cost activation_node(Operands& op) {
  const Tensor gradient = filled_tensors(op).front();
  return streaming_cost(gradient, gradient, inputs * element_count(gradient.shape),
                        bytes_of(gradient) + (2 * inputs - 1) * dense_bytes(gradient));
}

std::int64_t longest_axis(const Tensor& tensor) {
  return tensor.rank() < 2 ? 1 : *std::max_element(tensor.shape.begin(), tensor.shape.end() - 1);
}

/// The tables of angles follow the `rotated` tensors. They may be made for longer sequences than these.
Count angle_bytes(Operands& op, std::size_t rotated) {
  const TensorList tensors = floating_tensors(op, 1, rotated + 1);
  const std::int64_t positions = longest_axis(tensors.front());
  Count bytes;
  for (const Tensor& table : std::span(tensors).subspan(rotated)) {
    const std::int64_t length = longest_axis(table);
    bytes += length > positions ? Count(bytes_of(table).value() / length) * positions : bytes_of(table);
  }
  return bytes;
}

Cost rotation_of(Operands& op, std::size_t rotated, Count angles) {
  TensorList tensors = floating_tensors(op, 1, rotated);
  tensors.resize(rotated);
  Cost cost =
      streaming_cost(tensors.front(), tensors.front(), element_count(tensors), bytes_of(tensors) + angles);
  for (const Tensor& other : std::span(tensors).subspan(1)) cost.work.bytes += dense_bytes(other);
  cost.backward = cost.work;
  return cost;
}

template <std::size_t rotated>
Cost rotate(Operands& op) {
  return rotation_of(op, rotated, angle_bytes(op, rotated));
}

/// Turns each gradient back.
Cost rotation_node(Operands& op) {
  std::optional<Operands> call = op.forward();
  if (!call) op.assume("its table of angles was not recorded, and is left out");
  const std::size_t gradients = floating_tensors(op, 1, 1).size();
  const std::size_t rotated = op.name().starts_with("FusedQKV") ? 1 : gradients;  // that one also splits
  return rotation_of(op, gradients, call ? angle_bytes(*call, rotated) : 0);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"GeLUFunction WeightedSquaredReLUFunction LigerReLUSquaredFunction LigerDyTFunction", "activation",
     activate},
    {"GeLUFunctionBackward WeightedSquaredReLUFunctionBackward LigerReLUSquaredFunctionBackward "
     "LigerDyTFunctionBackward", "activation", activation_node<1>},
    {"LigerSiLUMulFunction LigerGELUMulFunction", "gated_activation", activate},
    {"SwiGLUFunction BiasSwiGLUFunction WeightedSwiGLUFunction GeGLUFunction BiasGeGLUFunction "
     "WeightedQuickGeGLUFunction WeightedBiasQuickGeGLUFunction LigerFusedGateUpSiLUMulFunction",
     "gated_activation", activate_halves},
    {"LigerSiLUMulFunctionBackward LigerGELUMulFunctionBackward SwiGLUFunctionBackward "
     "BiasSwiGLUFunctionBackward WeightedSwiGLUFunctionBackward GeGLUFunctionBackward "
     "BiasGeGLUFunctionBackward WeightedQuickGeGLUFunctionBackward WeightedBiasQuickGeGLUFunctionBackward "
     "LigerFusedGateUpSiLUMulFunctionBackward", "gated_activation", activation_node<2>},

    {"FusedRoPEFunc FusedRoPECachedFunc FusedRoPETHDFunc FusedQKVRoPEFunc Fast_RoPE_Embedding", "rope",
     rotate<1>},
    {"LigerRopeFunction LigerStridedRopeFunction LigerLlama4RopeFunction LigerQwen2VLMRopeFunction "
     "Fast_RoPE_Embedding_QK Fast_RoPE_Embedding_QK_Positions", "rope", rotate<2>},
    {"FusedRoPEFuncBackward FusedRoPECachedFuncBackward FusedRoPETHDFuncBackward FusedQKVRoPEFuncBackward "
     "Fast_RoPE_EmbeddingBackward LigerRopeFunctionBackward LigerStridedRopeFunctionBackward "
     "LigerLlama4RopeFunctionBackward LigerQwen2VLMRopeFunctionBackward Fast_RoPE_Embedding_QKBackward "
     "Fast_RoPE_Embedding_QK_PositionsBackward", "rope", rotation_node},
});
// clang-format on

}  // namespace

std::span<const OpSpec> fused_activation_ops() { return ops; }

}  // namespace kprof
