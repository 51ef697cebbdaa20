#include <algorithm>

#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

Cost normalise(Operands& op) {
  const Tensor input = op.tensor("input");
  return streaming_cost(input, input, norm_flops * element_count(input.shape), bytes_of(op.named_tensors()));
}

/// The output mask asks for the gradients of the input, the weight and the bias. The last two are the same
/// size.
Cost normalise_backward(Operands& op) {
  const Tensor input = op.tensor("input");
  const std::optional<Tensor> weight = op.optional_tensor("weight");
  IntegerList wanted = op.integers("output_mask").value_or(IntegerList{1, 1, 1});
  wanted.resize(3);
  Count bytes = bytes_of(op.named_tensors());
  if (weight) bytes += dense_bytes(*weight) * std::ranges::count(wanted.begin() + 1, wanted.end(), 1);
  Cost cost = streaming_cost(input, input, norm_flops * element_count(input.shape), bytes);
  if (wanted[0] == 0) cost.work.bytes = bytes;
  return cost;
}

/// One half of a synchronised batch norm: it reads the activations and writes only statistics.
Cost statistics(Operands& op) {
  const Tensor input = op.tensor("input");
  return streaming_cost(input, {{0}, {}, input.dtype}, element_count(input.shape),
                        bytes_of(op.named_tensors()));
}

Cost softmax(Operands& op) {
  const Tensor input = op.tensor_or_scalar("input");
  const Dtype result = op.integer("half_to_float") == 1 ? Dtype::f32 : requested_dtype(op, input.dtype);
  return streaming_cost(input, {input.shape, {}, result}, softmax_flops * element_count(input.shape),
                        bytes_of(input) + bytes_of_each(op, "result"));
}

// Saved means and deviations are left unnamed, so they are not counted.
// clang-format off
constexpr auto norms = std::to_array<OpSpec>({
    {"layer_norm native_layer_norm", "layer_norm", normalise, "input _ weight bias"},
    {"native_layer_norm_backward", "layer_norm", normalise_backward, "grad input _ _ _ weight _ output_mask"},
    {"rms_norm", "rms_norm", normalise, "input _ weight _", composite},
    {"_fused_rms_norm", "rms_norm", normalise, "input _ weight _"},
    {"_fused_rms_norm_backward", "rms_norm", normalise_backward, "grad input _ _ weight output_mask"},
    {"group_norm", "group_norm", normalise, "input _ weight bias"},
    {"native_group_norm", "group_norm", normalise, "input weight bias"},
    {"native_group_norm_backward", "group_norm", normalise_backward, "grad input _ _ weight _ _ _ _ output_mask"},
    {"instance_norm", "instance_norm", normalise, "input weight bias"},
    {"batch_norm _batch_norm_impl_index native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit "
     "_native_batch_norm_legit_no_training _native_batch_norm_legit_functional _batch_norm_with_update "
     "_batch_norm_no_update batch_norm_elemt", "batch_norm", normalise, "input weight bias running_mean running_var"},
    {"native_batch_norm_backward batch_norm_backward", "batch_norm", normalise_backward,
     "grad input weight _ _ _ _ _ _ output_mask"},
    {"cudnn_batch_norm_backward miopen_batch_norm_backward", "batch_norm", normalise_backward, "input grad weight"},
    {"batch_norm_gather_stats batch_norm_gather_stats_with_counts", "batch_norm", statistics, "_ input deviations"},
    {"batch_norm_stats", "batch_norm", statistics, "input"},
    {"batch_norm_backward_reduce", "batch_norm", statistics, "grad input"},
    {"batch_norm_backward_elemt", "batch_norm", normalise, "grad input _ _ weight"},
    {"_weight_norm_interface", "weight_norm", normalise, "input weight"},
    {"_weight_norm_interface_backward", "weight_norm", normalise, "grad input weight"},
});

constexpr auto softmaxes = std::to_array<OpSpec>({
    {"softmax _safe_softmax", "softmax", softmax, "input _ dtype"},
    {"_softmax", "softmax", softmax, "input _ half_to_float"},
    {"_softmax_backward_data", "softmax", softmax, "input result _ dtype"},
    {"_masked_softmax", "softmax", softmax, "input result _ _"},
    {"log_softmax", "log_softmax", softmax, "input _ dtype"},
    {"_log_softmax", "log_softmax", softmax, "input _ half_to_float"},
    {"_log_softmax_backward_data", "log_softmax", softmax, "input result _ dtype"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> norm_ops() { return norms; }
std::span<const OpSpec> softmax_ops() { return softmaxes; }

}  // namespace kprof
