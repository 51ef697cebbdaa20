#include <array>

#include "ops/libraries/serving_tables.h"
#include "ops/libraries/tensor_search.h"

// Ops that pass once over the tokens' rows, and read or write the whole of each tensor that they are given.
// So the order of their arguments does not matter. Those that touch only a part are in custom/serving.costs.

namespace kprof {
namespace {

/// The largest tensor that is not quantised, by preference one with rows.
Tensor subject_of(Operands& op) {
  const TensorList given =
      filtered(op.all_tensors(), [](const Tensor& t) { return is_full_precision(t.dtype); });
  if (given.empty()) lack("its input was not recorded");
  return std::ranges::max(given, {},
                          [](const Tensor& t) { return std::pair(t.rank() > 1, element_count(t.shape)); });
}

Cost pass_over(Operands& op, const Tensor& subject, Count flops, Count more_bytes = 0) {
  if (op.optional_tensor("rows_in_use")) op.bound_from_above("the rows in use are data");
  return {
      {flops, bytes_of(op.all_tensors()) + more_bytes}, Generic{{{"shape", subject.shape}}}, subject.dtype};
}

/// `flops` are for each element. `results` counts those like the input that have no argument to themselves:
/// they are returned, or overwrite an input.
template <int flops, int results = 0>
Cost sweep(Operands& op) {
  const Tensor subject = subject_of(op);
  return pass_over(op, subject, flops * element_count(subject.shape), results * dense_bytes(subject));
}

/// It adds and updates a residual if it is given one.
Cost norm_with_optional_residual(Operands& op) {
  return op.optional_tensor("residual") ? sweep<9, 1>(op) : sweep<8>(op);
}

/// One half of each row multiplies the other.
Cost gated(Operands& op) {
  const Tensor subject = subject_of(op);
  return pass_over(op, subject, element_count(subject.shape).value() / 2);
}

Cost optionally_gated(Operands& op) { return op.integer("is_gated") == 1 ? gated(op) : sweep<1>(op); }

/// Newer versions return the values, two to a byte, and a scale of one byte for every 16.
Cost nvfp4_quantise(Operands& op) {
  if (op.all_tensors().size() > 2) return sweep<1>(op);
  const Tensor subject = subject_of(op);
  const std::int64_t values = element_count(subject.shape).value();
  return pass_over(op, subject, values, values / 2 + values / 16);
}

/// The router of OpenAI's triton_kernels. It returns a score and a 16-bit index for each choice.
Cost choose_experts(Operands& op) {
  const Tensor scores = op.tensor("scores");
  const std::optional<std::int64_t> top_k = op.integer("top_k");
  require(op.integer("dim") == 1 && scores.rank() == 2 && top_k > 0 && top_k <= scores.shape[1],
          "it does not choose from rows of scores");
  const Count choices = Count(scores.shape[0]) * *top_k;
  return pass_over(op, scores, element_count(scores.shape), choices * (size_of(scores.dtype) + 2));
}

/// It returns those scores by expert, with that permutation and its inverse.
Cost sort_choices(Operands& op) {
  const Tensor scores = op.tensor("scores");
  const Count choices = element_count(scores.shape);
  return pass_over(op, scores, choices, dense_bytes(scores) + 2 * bytes_of(scores.shape, Dtype::i32));
}

// clang-format off
constexpr auto norms = std::to_array<OpSpec>({
    {"_C::rms_norm _C::rms_norm_static_fp8_quant sgl_kernel::rmsnorm sgl_kernel::gemma_rmsnorm flashinfer::rmsnorm "
     "flashinfer::gemma_rmsnorm flashinfer_kernels::rmsnorm flashinfer_kernels::gemma_rmsnorm norm::rmsnorm "
     "norm::gemma_rmsnorm aiter::rmsnorm aiter::rmsnorm_quant aiter::rms_norm_cu aiter::rmsnorm2d_fwd_with_dynamicquant "
     "aiter::rmsnorm2d_fwd_with_smoothquant", "rms_norm", sweep<8>, "..."},
    {"aiter::rms_norm aiter::rmsnorm2d_fwd aiter::rmsnorm2d_fwd_ck vllm::rocm_aiter_rms_norm", "rms_norm", sweep<8, 1>,
     "..."},
    {"_C::rms_norm_dynamic_per_token_quant _C::rms_norm_per_block_quant", "rms_norm", norm_with_optional_residual,
     "_ _ _ _ _ _ residual ..."},
    {"aiter::add_rmsnorm aiter::add_rmsnorm_quant aiter::rmsnorm2d_fwd_with_add aiter::rmsnorm2d_fwd_with_add_ck "
     "aiter::rmsnorm2d_fwd_with_add_dynamicquant aiter::rmsnorm2d_fwd_with_add_smoothquant", "add_rms_norm", sweep<9>,
     "..."},
    {"_C::fused_add_rms_norm_static_fp8_quant flashinfer::fused_add_rmsnorm_quant", "add_rms_norm", sweep<9, 1>, "..."},
    {"_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm sgl_kernel::gemma_fused_add_rmsnorm "
     "flashinfer::fused_add_rmsnorm flashinfer::gemma_fused_add_rmsnorm flashinfer_kernels::fused_add_rmsnorm "
     "flashinfer_kernels::gemma_fused_add_rmsnorm norm::fused_add_rmsnorm norm::gemma_fused_add_rmsnorm "
     "aiter::fused_add_rms_norm_cu vllm::rocm_aiter_rmsnorm2d_fwd_with_add vllm::rocm_aiter_triton_add_rmsnorm_pad",
     "add_rms_norm", sweep<9, 2>, "..."},
    {"aiter::layernorm2d_fwd_with_smoothquant", "layer_norm", sweep<8>, "..."},
    {"aiter::layer_norm aiter::layernorm2d_fwd flashinfer::layernorm sglang::layernorm", "layer_norm", sweep<8, 1>, "..."},
    {"aiter::layernorm2d_fwd_with_add aiter::layernorm2d_with_add_asm aiter::layernorm2d_fwd_with_add_smoothquant "
     "aiter::layernorm2d_with_add_smoothquant_asm", "add_layer_norm", sweep<9>, "..."},
});

constexpr auto pointwise = std::to_array<OpSpec>({
    {"_C::silu_and_mul _C::mul_and_silu _C::gelu_and_mul _C::gelu_tanh_and_mul _C::fatrelu_and_mul _C::swigluoai_and_mul "
     "_C::situ_and_mul _C::silu_and_mul_with_clamp _C::silu_and_mul_quant _C::silu_and_mul_per_block_quant "
     "_C::silu_and_mul_nvfp4_quant _C::silu_and_mul_scaled_fp4_experts_quant sgl_kernel::silu_and_mul "
     "sgl_kernel::gelu_and_mul sgl_kernel::gelu_tanh_and_mul sglang::_run_activation_inplace aiter::silu_and_mul "
     "aiter::scaled_silu_and_mul aiter::gelu_and_mul aiter::gelu_tanh_and_mul flashinfer_kernels::silu_and_mul "
     "flashinfer_kernels::gelu_and_mul flashinfer_kernels::gelu_tanh_and_mul silu_and_mul::silu_and_mul "
     "gelu_and_mul::gelu_and_mul gelu_tanh_and_mul::gelu_tanh_and_mul", "act_and_mul", gated, "..."},
    {"_C::persistent_masked_m_silu_mul_quant", "act_and_mul", gated, "_ rows_in_use ..."},
    {"_C::gelu_new _C::gelu_fast _C::gelu_quick _C::relu_squared sgl_kernel::gelu_quick "
     "sglang::_run_unary_activation_inplace", "", sweep<1>, "..."},
    {"_C::static_scaled_fp8_quant _C::dynamic_scaled_fp8_quant _C::dynamic_per_token_scaled_fp8_quant "
     "_C::static_scaled_int8_quant _C::dynamic_scaled_int8_quant _C::per_token_group_fp8_quant "
     "_C::per_token_group_fp8_quant_packed _C::per_token_group_quant_int8 _C::scaled_fp4_experts_quant "
     "_C::mxfp4_experts_quant sgl_kernel::sgl_per_tensor_quant_fp8 sgl_kernel::sgl_per_token_quant_fp8 "
     "sgl_kernel::sgl_per_token_group_quant_fp8 sgl_kernel::sgl_per_token_group_quant_int8 "
     "sgl_kernel::sgl_per_token_group_quant_8bit sgl_kernel::scaled_fp4_quant sglang::per_tensor_quant_fp8 "
     "sglang::per_token_quant_fp8 aiter::static_per_tensor_quant aiter::dynamic_per_tensor_quant aiter::smoothquant_fwd "
     "vllm::rocm_aiter_per_tensor_quant", "quantize", sweep<1>, "..."},
    {"aiter::dynamic_per_token_scaled_quant aiter::dynamic_per_group_scaled_quant_fp4", "quantize", sweep<1>,
     "_ _ _ _ _ rows_in_use ..."},
    {"sgl_kernel::sgl_per_token_group_quant_8bit_v2", "quantize", optionally_gated,
     "_ _ _ _ _ _ _ _ is_gated rows_in_use ..."},
    {"sglang::per_token_group_quant sglang::per_token_group_quant_8bit_v2", "quantize", optionally_gated,
     "_ _ _ _ _ is_gated rows_in_use ..."},
    {"_C::scaled_fp4_quant", "quantize", nvfp4_quantise, "..."},
    {"_C::merge_attn_states sgl_kernel::merge_state sgl_kernel::merge_state_v2 flashinfer_kernels::merge_state "
     "cascade::merge_state", "merge_state", sweep<1>, "..."},
    {"_C::apply_repetition_penalties", "", sweep<1, 1>, "..."},
});

constexpr auto softmaxes = std::to_array<OpSpec>({
    {"_moe_C::topk_softmax sgl_kernel::topk_softmax aiter::topk_softmax aiter::topk_softmax_asm "
     "vllm::rocm_aiter_topk_softmax", "topk_softmax", sweep<5>, "..."},
});

constexpr auto reductions = std::to_array<OpSpec>({
    {"_moe_C::moe_sum _moe_C::moe_unpermute sgl_kernel::moe_sum sgl_kernel::moe_sum_reduce "
     "sgl_kernel::apply_shuffle_mul_sum aiter::moe_sum", "moe_sum", sweep<1>, "..."},
    {"_moe_C::topk_sigmoid _moe_C::topk_softplus_sqrt sgl_kernel::topk_sigmoid sglang::fused_topk_deepseek "
     "aiter::topk_sigmoid aiter::grouped_topk aiter::biased_grouped_topk_hip aiter::moe_fused_gate "
     "vllm::rocm_aiter_grouped_topk vllm::rocm_aiter_biased_grouped_topk", "topk", sweep<1>, "..."},
    {"TopK", "topk", choose_experts, "scores top_k _ dim ..."},
    {"SortTokens", "sort", sort_choices, "scores ..."},
    {"sgl_kernel::top_k_renorm_probs sgl_kernel::top_p_renorm_probs sgl_kernel::top_k_mask_logits "
     "sgl_kernel::top_p_sampling_from_probs sgl_kernel::min_p_sampling_from_probs "
     "sgl_kernel::top_k_top_p_sampling_from_probs sampling::top_k_renorm_probs sampling::top_p_renorm_probs "
     "sampling::top_k_mask_logits sampling::top_k_sampling_from_probs sampling::top_p_sampling_from_probs "
     "sampling::top_k_top_p_sampling_from_probs aiter::greedy_sample aiter::random_sample aiter::mixed_sample",
     "sample", sweep<1>, "..."},
});

constexpr auto copies = std::to_array<OpSpec>({
    {"_C_cache_ops::concat_mla_q sgl_kernel::concat_mla_k sgl_kernel::concat_mla_absorb_q vllm::flashinfer_concat_mla_k",
     "", sweep<0>, "..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> row_ops(Family family) {
  switch (family) {
    case Family::norm: return norms;
    case Family::pointwise: return pointwise;
    case Family::softmax: return softmaxes;
    case Family::reduction: return reductions;
    case Family::copy: return copies;
    default: return {};
  }
}

}  // namespace kprof
