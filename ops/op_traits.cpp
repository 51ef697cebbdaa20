#include "ops/op_traits.h"

#include <algorithm>
#include <vector>

#include "core/text.h"

namespace kprof {

bool is_gpu_only(std::string_view op) {
  return op.starts_with("aten::cudnn_") || op.starts_with("aten::miopen_") ||
         op == "aten::_flash_attention_forward" || op == "aten::_efficient_attention_forward";
}

// By PyTorch's derivatives.yaml. `pow` saves its result too unless the exponent is a number.
bool saves_inputs_only(const OpCall& call) {
  static const std::vector<std::string_view> names = split(
      "mm addmm bmm baddbmm addbmm mv addmv dot _grouped_mm convolution mul mul_ div div_ addcmul addcdiv "
      "lerp gelu silu mish softplus leaky_relu elu hardtanh hardswish hardsigmoid glu threshold "
      "_prelu_kernel sin cos log log1p abs erf clamp clamp_min clamp_max maximum minimum where masked_fill "
      "masked_fill_ embedding index index_select gather avg_pool2d avg_pool3d _adaptive_avg_pool2d var "
      "mse_loss smooth_l1_loss huber_loss binary_cross_entropy binary_cross_entropy_with_logits",
      ' ');
  std::string_view name = call.name;
  if (!consume_prefix(name, "aten::")) return false;
  if (name != "pow") return std::ranges::count(names, name) > 0;
  return call.first_tensor() && call.arguments->items.size() == 2 &&
         !std::holds_alternative<Tensor>(call.arguments->items[1].value);
}

bool needs_neighbours(const OpSpec& spec) {
  return spec.family == Family::conv || spec.family == Family::pooling || spec.family == Family::index ||
         spec.op_class == "cat";
}

bool lacks_its_lists(const OpSpec& spec, const OpCall& call) {
  return (spec.op_class == "cat" || spec.signature == "self ...") && call.arguments &&
         !call.arguments->items.empty() && std::holds_alternative<Unrecorded>(call.arguments->items[0].value);
}

bool needs_launches(const OpSpec& spec, const OpCall& call) {
  return spec.op_class == "fused_linear" || lacks_its_lists(spec, call);
}

}  // namespace kprof
