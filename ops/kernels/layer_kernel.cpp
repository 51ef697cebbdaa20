#include "ops/kernels/layer_kernel.h"

#include "core/text.h"
#include "ops/kernels/kernel_traits.h"
#include "ops/kernels/name_table.h"

namespace kprof {
namespace {

using Job = LayerKernel::Job;

Job job_of(const KernelName& name, const KernelTraits& traits) {
  using enum Job;
  static const NameTable<Job> table{
      // Inductor names a kernel after the ops that it fuses or whose results it takes.
      {norm, "^triton_(red|per)_.*(rsqrt|_norm)"},
      {activation, "^triton_poi_.*(silu|gelu|relu)"},
      {unknown, "^triton_(poi|red|per|for)_"},

      {finishes, "split_?k_?reduc|finalize|moe_sum|moe_reduce|reduce_segments|attention.*reduce|_stage2$"},
      {expert_product,
       R"(fused_moe_kernel|marlin_moe|_matmul_ogs|^bmm_.*_t\d+x\d+|fmoe|moe.*gemm|gemm.*moe)"},
      {expert_product, "GroupProblemShape|m_grouped|GemmType.*[gG]rouped|moe_stage|MoeGemm", NamePart::full},
      {attention, "^(kernel_mha|_fwd_kernel)$"},  // FlashInfer's XQA, and SGLang's for prompts
      {linear_attention, "fused_recurrent|delta_rule.*(decode|update|fwd_kernel_h)|gdn_decode"},
      {activation, "(act|silu|gelu|tanh|swigluoai)_(and_)?mul|doActivation|activationKernel"},
      {cache_write, "reshape_and_cache|concat_and_cache|store_kv_?cache|set_\\w*kv_buffer|AppendPaged"},
      {all_reduce, "all_?reduce|cross_device_reduce"},
      {norm, "qk_?norm|rms_?norm|layer_?norm"},
      {rotary, "rotary|(^|_|::)rope(_|$)"},
      {prepares, "routing|topk|moe_align|moe_?sort|expert_tokens|_bitmatrix|moe_fused_gate|expandInputRows"},
      {prepares, "causal_conv1d|quant|cvt_fp16_to_fp4"},
  };
  const bool is_matrix = traits.family == Family::gemm || traits.family == Family::attention;
  const std::optional<Job> named = table.find(name, [&](Job job) {
    // A product's name may list what it fuses.
    return !is_matrix || traits.role != KernelRole::main || job == expert_product ||
           job == linear_attention || job == finishes;
  });
  if (named) return *named;
  if (is_matrix && traits.role != KernelRole::main)
    return contains(name.function, "prepare") ? prepares : finishes;
  if (is_matrix) return traits.family == Family::gemm ? product : attention;
  if (traits.collective == CollectiveKind::all_reduce) return all_reduce;
  return traits.family == Family::norm ? norm : unknown;
}

/// Of a product's operands. A quantised kernel's name may also have the wider type of its result.
Dtype operand_dtype(const KernelName& name, const KernelTraits& traits) {
  static const NameTable<Dtype> table{
      {Dtype::f8e4m3, "fp8_gemm|w8a8_block_fp8|gemm_sm\\d+_fp8", NamePart::full},
      {Dtype::f4x2, "nvfp4|(^|[^a-z])fp4_?gemm", NamePart::full},
  };
  return table.find(name).value_or(traits.dtype);
}

}  // namespace

LayerKernel layer_kernel(std::string_view name) {
  static const RE2 unquantised(
      R"(^(nvjet|Cijk_|ampere_|turing_|volta_|sm\d+_xmma)|cutlass_\d+_|^bmm_[^_]+_(Bfloat16Bfloat16|Fp16Fp16)_)");
  static const RE2 unpacks("(?i)marlin|machete|gptq|awq|4bit");
  static const RE2 fp8_cache(
      R"(Fp8KVCacheDataType\)[12]|(Qkv|Kv)E[45]m[23]|fp8_e[45]m[23]|float_e[45]m[23]_t)");
  // SGLang's blocks have four warps, and the second argument is how many share a token.
  static const RE2 block_per_token(R"((reshape|concat)_and_cache|store_kvcache<\d+l?, 4,)");
  static const RE2 with_key_bytes(R"(store_kvcache<(\d{1,9})l?,)");
  static const RE2 with_gpus(R"(cross_device_reduce_\w+<[\w:]+, (\d{1,2})[,>])");
  const KernelTraits traits = kernel_traits(name);
  const KernelName parts = parse_kernel_name(name);
  LayerKernel kernel{job_of(parts, traits), traits.dtype};
  kernel.has_fp8_cache =
      (kernel.job == Job::attention || kernel.job == Job::cache_write) && RE2::PartialMatch(name, fp8_cache);
  kernel.has_block_per_token = kernel.job == Job::cache_write && RE2::PartialMatch(name, block_per_token);
  if (kernel.job == Job::cache_write) RE2::PartialMatch(name, with_key_bytes, &kernel.key_bytes);
  if (kernel.job == Job::all_reduce) RE2::PartialMatch(name, with_gpus, &kernel.gpus);
  if (!kernel.multiplies()) return kernel;
  kernel.dtype = operand_dtype(parts, traits);
  kernel.is_unquantised = size_of(kernel.dtype) == 2 && RE2::PartialMatch(name, unquantised);
  kernel.unpacks_weights = RE2::PartialMatch(name, unpacks);
  kernel.tiling = tiling_of(name);
  return kernel;
}

}  // namespace kprof
