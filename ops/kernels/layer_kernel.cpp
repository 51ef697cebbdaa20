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

std::optional<LayerKernel::Tiling> tiling_of(std::string_view name) {
  static const RE2 nvjet(R"(^nvjet_\w*?_([1-9]\d{0,3})x([1-9]\d{0,3})_\d+x\d+_([1-9]\d?)x([1-9]\d?)_)");
  static const RE2 older(R"(^(?:ampere|turing|volta)_\w*gemm_\w*?([1-9]\d{1,3})x([1-9]\d{1,3})_)");
  LayerKernel::Tiling tiling;
  auto& [tile, cluster] = tiling;
  const bool is_tiled = RE2::PartialMatch(name, nvjet, tile.data(), &tile[1], cluster.data(), &cluster[1]) ||
                        RE2::PartialMatch(name, older, tile.data(), &tile[1]);
  return is_tiled && !contains(name, "splitK") ? std::optional(tiling) : std::nullopt;
}

}  // namespace

LayerKernel layer_kernel(std::string_view name) {
  static const RE2 of_vendor("^(nvjet|Cijk_|ampere_|turing_|volta_|sm\\d+_xmma)|cutlass_\\d+_");
  static const RE2 fp8_cache(
      R"(Fp8KVCacheDataType\)[12]|(Qkv|Kv)E[45]m[23]|fp8_e[45]m[23]|float_e[45]m[23]_t)");
  const KernelTraits traits = kernel_traits(name);
  LayerKernel kernel{job_of(parse_kernel_name(name), traits), traits.dtype};
  kernel.has_fp8_cache =
      (kernel.job == Job::attention || kernel.job == Job::cache_write) && RE2::PartialMatch(name, fp8_cache);
  kernel.has_block_per_token = contains(name, "reshape_and_cache") || contains(name, "concat_and_cache");
  if (kernel.job != Job::product) return kernel;
  kernel.is_unquantised = size_of(traits.dtype) == 2 && RE2::PartialMatch(name, of_vendor);
  kernel.tiling = tiling_of(name);
  return kernel;
}

}  // namespace kprof
