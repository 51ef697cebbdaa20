#include "ops/libraries/function_operands.h"
#include "ops/libraries/training_tables.h"

// The norms, softmaxes and cross-entropies of apex, Megatron, Transformer Engine, Liger and Unsloth.

namespace kprof {
namespace {

/// The input comes first. A tensor of its shape is a residual: it is added, and the sum is a second result.
Cost normalise_to(const TensorList& tensors, Dtype result) {
  const Tensor& input = tensors.front();
  const auto residuals = input.rank() > 1 ? std::ranges::count(tensors, input.shape, &Tensor::shape) - 1 : 0;
  return streaming_cost(input, {input.shape, {}, result},
                        (norm_flops + residuals) * element_count(input.shape),
                        bytes_of(tensors) + residuals * dense_bytes(input));
}

Cost normalise(Operands& op) {
  const TensorList tensors = filled_tensors(op);
  return normalise_to(tensors, tensors.front().dtype);
}

Cost normalise_to_type_of_weight(Operands& op) {
  const TensorList tensors = filled_tensors(op);
  return normalise_to(tensors, tensors.back().dtype);
}

/// Reads the gradients, the input and the weight. Writes the gradient of the input, and of each parameter if
/// those are `trained`.
Cost norm_gradients(const TensorList& incoming, const Tensor& input, const TensorList& parameters,
                    bool trained) {
  const Count weight = parameters.empty() ? 0 : bytes_of(parameters.front());
  return streaming_cost(input, input, norm_flops * element_count(input.shape),
                        bytes_of(incoming) + bytes_of(input) + weight + (trained ? bytes_of(parameters) : 0));
}

Cost normalise_backward(Operands& op) {
  TensorList parameters;
  for (const std::string_view name : {"weight", "bias"}) {
    if (const std::optional<Tensor> parameter = op.optional_tensor(name)) parameters.push_back(*parameter);
  }
  return norm_gradients({op.tensor("grad")}, op.tensor("input"), parameters, true);
}

/// Without its forward op, the norm is taken to have `usual` parameters along the last dimension.
template <std::size_t usual, bool trained = true>
Cost norm_node(Operands& op) {
  const TensorList incoming = filled_tensors(op);
  const Tensor& gradient = incoming.front();
  require(gradient.rank() > 0, "the gradient has no dimensions");
  if (std::optional<Operands> call = op.forward()) {
    TensorList tensors = filled_tensors(*call);
    const Tensor input = tensors.front();
    std::erase_if(tensors, [&](const Tensor& tensor) { return tensor.shape == input.shape; });
    return norm_gradients(incoming, input, tensors, trained);
  }
  op.assume("its input and parameters taken to have the gradient's type");
  return norm_gradients(incoming, {gradient.shape, {}, gradient.dtype},
                        TensorList(usual, {{gradient.shape.back()}, {}, gradient.dtype}), trained);
}

/// Transformer Engine 2 runs its norms, and any sequence of its ops, through one function that names none.
void require_lone_norm(Operands& op) {
  const TensorList tensors = filled_tensors(op);
  const auto is_parameter = [&](const Tensor& t) { return t.shape == Shape{tensors.front().shape.back()}; };
  if (tensors.size() < 2 || tensors.size() > 3 || tensors.front().rank() < 2 ||
      !std::all_of(tensors.begin() + 1, tensors.end(), is_parameter))
    lack("the ops that it fuses were not recorded");
  op.assume("taken to be a norm, by its parameters");
}

Cost fuser(Operands& op) {
  require_lone_norm(op);
  return normalise(op);
}

Cost fuser_node(Operands& op) {
  std::optional<Operands> call = op.forward();
  if (!call) lack("its forward op is not in the trace");
  require_lone_norm(*call);
  return norm_node<1>(op);
}

/// The scores, and any mask. Backward they are the gradient and the saved result.
Cost softmax(Operands& op) {
  TensorList tensors = filled_tensors(op);
  const Tensor input = tensors.front();
  std::erase_if(tensors, [&](const Tensor& t) { return t.rank() == 0 && input.rank() > 0; });  // the scale
  return streaming_cost(input, input, softmax_flops * element_count(input.shape), bytes_of(tensors));
}

Cost softmax_node(Operands& op) {
  const Tensor gradient = filled_tensors(op).front();
  return streaming_cost(gradient, gradient, softmax_flops * element_count(gradient.shape),
                        bytes_of(gradient) + dense_bytes(gradient));
}

template <Cost (*model)(Operands&)>
Cost causal(Operands& op) {
  op.bound_from_above("the masked part need not be read");
  return model(op);
}

/// Writes a loss for each row. Its backward pass reads the logits, and writes their gradient.
Cost cross_entropy_of(const Tensor& logits, const Tensor& target, bool writes_gradient) {
  const Count flops = softmax_flops * element_count(logits.shape);
  const Count read = bytes_of(logits) + bytes_of(target);
  Cost cost = streaming_cost(logits, {{rows_of(logits.shape).value()}, {}, Dtype::f32}, flops,
                             read + (writes_gradient ? dense_bytes(logits) : 0));
  // A gradient that is there already is only scaled.
  cost.backward = writes_gradient ? Work{element_count(logits.shape), 2 * dense_bytes(logits)}
                                  : Work{flops, cost.work.bytes + dense_bytes(logits)};
  return cost;
}

Cost cross_entropy(Operands& op) { return cross_entropy_of(op.tensor("logits"), op.tensor("target"), false); }

Cost cross_entropy_with_gradient(Operands& op) {
  op.assume("taken to write the gradient too, as in training");
  return cross_entropy_of(op.tensor("logits"), op.tensor("target"), true);
}

/// Its products are aten ops inside it. Its own kernels turn the logits into their gradient, a chunk at a
/// time, and backward they scale the gradients of the input and the weight.
Cost linear_cross_entropy(Operands& op) {
  const TensorList matrices = floating_tensors(op, 2, 2);
  const Tensor& input = matrices[0];
  const Tensor& weight = matrices[1];
  require(input.shape.back() == weight.shape.back(), "the inner dimensions differ");
  op.assume("taken to write the gradient too, as in training");
  Cost cost =
      cross_entropy_of(with_last_size(input, weight.shape[0], input.dtype), op.tensor("target"), true);
  cost.backward = Work{element_count({input, weight}), 2 * (dense_bytes(input) + dense_bytes(weight))};
  return cost;
}

// clang-format off
constexpr auto norms = std::to_array<OpSpec>({
    {"apex::fused_rms_norm_affine_fwd apex::fused_rms_norm_fwd FusedRMSNormAffineFunction "
     "FusedRMSNormFunction _RMSNorm tex_ts::rmsnorm_fwd_inf_ts LigerRMSNormFunction "
     "LigerFusedAddRMSNormFunction Fast_RMS_Layernorm", "rms_norm", normalise},
    {"FusedRMSNormAffineMixedDtypesFunction", "rms_norm", normalise_to_type_of_weight},
    {"apex::fused_rms_norm_affine_bwd", "rms_norm", normalise_backward, "grad _ input _ weight _ _"},
    {"apex::fused_rms_norm_bwd", "rms_norm", normalise_backward, "grad _ input _ _ _"},
    {"FusedRMSNormAffineFunctionBackward FusedRMSNormAffineMixedDtypesFunctionBackward _RMSNormBackward "
     "LigerRMSNormFunctionBackward LigerFusedAddRMSNormFunctionBackward", "rms_norm", norm_node<1>},
    {"FusedRMSNormFunctionBackward", "rms_norm", norm_node<0>},
    {"Fast_RMS_LayernormBackward", "rms_norm", norm_node<1, false>},

    {"apex::fused_layer_norm_affine_fwd apex::fused_layer_norm_fwd FusedLayerNormAffineFunction "
     "FusedLayerNormFunction FastLayerNormFN _LayerNorm tex_ts::layernorm_fwd_inf_ts LigerLayerNormFunction "
     "Fast_Layernorm", "layer_norm", normalise},
    {"FusedLayerNormAffineMixedDtypesFunction", "layer_norm", normalise_to_type_of_weight},
    {"apex::fused_layer_norm_affine_bwd", "layer_norm", normalise_backward,
     "grad _ _ input _ weight bias _ _"},
    {"apex::fused_layer_norm_bwd", "layer_norm", normalise_backward, "grad _ _ input _ _ _"},
    {"FusedLayerNormAffineFunctionBackward FusedLayerNormAffineMixedDtypesFunctionBackward "
     "FastLayerNormFNBackward _LayerNormBackward LigerLayerNormFunctionBackward", "layer_norm", norm_node<2>},
    {"FusedLayerNormFunctionBackward", "layer_norm", norm_node<0>},
    {"Fast_LayernormBackward", "layer_norm", norm_node<2, false>},

    {"LigerGroupNormFunction", "group_norm", normalise},
    {"LigerGroupNormFunctionBackward", "group_norm", norm_node<0>},
    {"LigerPolyNormFunction", "poly_norm", normalise},
    {"LigerPolyNormFunctionBackward", "poly_norm", norm_node<0>},
});

constexpr auto fusers = std::to_array<OpSpec>({
    {"_OperationFuserAutogradFunction", "fused_ops", fuser},
    {"_OperationFuserAutogradFunctionBackward", "fused_ops", fuser_node},
});

constexpr auto softmaxes = std::to_array<OpSpec>({
    {"ScaledSoftmax ScaledMaskedSoftmax GenericScaledMaskedSoftmax LigerSoftmaxFunction "
     "te_softmax::scaled_softmax_fwd te_softmax::scaled_softmax_bwd te_softmax::scaled_masked_softmax_fwd "
     "te_softmax::scaled_masked_softmax_bwd", "softmax", softmax},
    {"ScaledSoftmaxBackward ScaledMaskedSoftmaxBackward GenericScaledMaskedSoftmaxBackward "
     "LigerSoftmaxFunctionBackward", "softmax", softmax_node},
    {"ScaledUpperTriangMaskedSoftmax ScaledAlignedCausalMaskedSoftmax "
     "te_softmax::scaled_upper_triang_masked_softmax_fwd te_softmax::scaled_upper_triang_masked_softmax_bwd "
     "te_softmax::scaled_aligned_causal_masked_softmax_fwd "
     "te_softmax::scaled_aligned_causal_masked_softmax_bwd", "softmax", causal<softmax>},
    {"ScaledUpperTriangMaskedSoftmaxBackward ScaledAlignedCausalMaskedSoftmaxBackward", "softmax",
     causal<softmax_node>},

    {"Fast_CrossEntropyLoss SoftmaxCrossEntropyLoss", "cross_entropy", cross_entropy, "logits target ..."},
    {"LigerCrossEntropyFunction CrossEntropyFunction", "cross_entropy", cross_entropy_with_gradient,
     "logits target ..."},
    {"LigerFusedLinearCrossEntropyFunction", "cross_entropy", linear_cross_entropy, "_ _ target ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> fused_norm_ops() { return norms; }
std::span<const OpSpec> operation_fuser_ops() { return fusers; }
std::span<const OpSpec> fused_softmax_ops() { return softmaxes; }

}  // namespace kprof
