#include "ops/kernels/kernel_traits.h"

#include <algorithm>
#include <initializer_list>

#include "core/text.h"
#include "ops/kernels/kernel_name.h"
#include "ops/kernels/name_table.h"

namespace kprof {
namespace {

Family family_of(const KernelName& name) {
  using enum Family;
  static const NameTable<Family> table{
      // Inductor lists the ops whose results a kernel touches, so `addmm` counts only in a template.
      {pointwise, "^triton_(poi|for)_"},
      {reduction, "^triton_(per|red|spl)_"},
      {attention, "^triton_.*(attention|flex_decoding)"},
      {conv, "^triton_.*convolution"},
      {gemm, "^triton_(tem_.*)?_?(b|add|badd)?b?mm(_|$)"},
      {other, "^triton_"},

      // PyTorch's generic kernels, whose functor is a template argument.
      {index, "(index|scatter_gather)_elementwise_kernel"},
      {copy, "elementwise_kernel.*(_copy_kernel|copy_device_to_device)", NamePart::full},
      {pointwise, "elementwise|PointwiseApply"},
      {optimizer, "multi_tensor_apply_kernel.*(adam|sgd|lamb[^d]|adagrad|novograd)", NamePart::full},
      {pointwise, "multi_tensor_apply_kernel"},

      {communication, "(^|::)(nccl|rccl|msccl|nvshmem|rocshmem)|cross_device_reduce"},
      {communication, "(^|::)deep_ep::|(^|::)Ep(Dispatch|Combine)"},  // tokens on their way between experts
      {communication, "(^|_|::)(all_?reduce|all_?gather|reduce_?scatter|all_?to_?all)"},
      {communication, "(shot|lamport|moe|custom|fused)all_?(reduce|gather|to_?all)|moe_?a2a|^multimem_"},
      {communication,
       "userbuffers_|(^|::)(quickreduce|symmetric_memory|hybrid_ep|mori|int(er|ra)node(_ll)?)::"},

      // Names that a broader rule below would misread.
      {index, "reshape_and_cache|kv_?cache$|AppendPaged"},
      {index, "concat_and_cache|_kv_(buffer|indices)|moe_?(align|sorting)|_and_sort_expert|expandInputRows"},
      {index, "^moe::dev::routing|^_combined_routing|^_sum_bitmatrix|req_to_token|slot_mapping"},
      {reduction, "^_finalize_matmul|^moe::dev::finalize|finalizeMoeRouting|moe_(sum|fused_gate)"},
      {copy, "marlin_repack|marlin.*permute_cols"},
      {pointwise, "^moe::dev::activation|doActivationKernel|cvt_fp16_to_fp4"},
      {norm, "flashinfer(::)?norm|xmma.*batchnorm::bn_"},
      {pointwise, "rotary|(^|_)rope(_|$)|act_and_mul"},
      {copy, "nchw(To|2)|nhwc(To|2)|cnhw2|AddPaddingKernel"},
      {pointwise, "(^|::)fbgemm_gpu::.*(quantize|qparam|rowwise_to)"},
      {index, "(^|::)fbgemm_gpu::.*(permute|bucketize|jagged|index|embedding)"},
      {other, "(^|::)fbgemm_gpu::"},

      {attention, "attention|attn|fmha|sdpa|flash_(fwd|bwd|mla)|(Prefill|Decode)With|MergeState"},
      {attention, "^bwd_(kernel_|p(re|ost)process)|dot_do_o|convert_dq|^aiter::(mla|pa)_"},
      {attention, "^_fwd_(grouped_)?kernel_stage[12]|^reduce_segments$|mla_reduce"},
      {conv, R"(conv([^e]|$)|fprop|[dw]grad|implicit_?gemm|[\dshi]cudnn_|winograd|first_layer)"},
      {conv, R"(^igemm_(fwd|bwd|wrw)|bwd_(weight|data)|^MIOpenCv|im\d?d?2col|col2im|vol2col|col2vol)"},
      {conv, R"(^fft\dd_|^DSE::|^cask.*Offsets|mult_and_sum_complex)"},
      {conv, R"(xmma\w*(::|\d+)(implicit_gemm|batchnorm))", NamePart::full},
      {gemm, "gemm|gemv|matmul|^nvjet|Cijk_|^bmm_|xmma|marlin|wvSplitK|fused_moe_kernel|^aiter::fmoe"},
      {gemm, "^machete::|(^|::)(mul_mat_(vec_)?q|moe_(vec_)?q)|wvSpltK"},
      {gemm, "splitKreduce|ReduceSplitK|epilogue::impl|^dot_kernel|^reduce_1Block"},

      {softmax, "softmax"},
      {norm, "(batch|layer|group|instance|rms|weight)_?norm|(^|::)(bn_|lrn)|RowwiseMoments|GammaBeta"},
      {index, "embedding|pooled_embs"},
      {pooling, R"(pool(ing|\dd|_|$))"},
      {optimizer, "(^|_|::)(fused_?)?(adam|sgd|lamb_|adagrad)"},
      {copy,
       "CatArray|transpose|permute|memcpy|copyBuffer|(^|::)copy_kernel|(convert|Cast)Tensor|tensorTransform"},
      {reduction, "sort|topk"},
      {index, "index(Select|Func|ing|_)|gather|scatter"},
      {reduction, "reduce|(Device|_)Scan|nll_loss|NLLCriterion"},
      {pointwise, R"(dropout|fill|memset|gelu|silu|relu|quant(ize)?_|^(scal|axpy)_kernel|triu_tril)"},
      {pointwise, R"(SubTensorOp|^Op\w*Tensor|(scale|set)\w*Tensor)"},
  };
  return table.find(name).value_or(other);
}

bool is_helper(const KernelName& name) {
  static const NameTable<bool> table{
      // Triton kernels are named after what they fuse, and may be all that a call launches.
      {false, "^triton_"},
      // An outer product has no other kernel.
      {false, "addr_kernel", NamePart::full},
      // The gates between a recurrent layer's products.
      {true, "^elemWiseRNN|^(LSTM|GRU|RNN)_elementWise|^GENERIC_elementWise"},
      // Fills, casts, scaling and copies.
      {true, "elementwise_kernel|PointwiseApply|CatArray|^__amd_rocclr_|^mem(set|cpy)|simple_memset"},
      {true, R"(^scal_kernel|(scale|set|convert)(Packed)?Tensor|^SubTensorOp|^Op(\dd)?Tensor|^op_\w*tensor)"},
      // Changes of layout.
      {true, "(nchw|nhwc)(To|2|AddPadding|Slice)|tensorTransform|(generic|cube|Boolean)Transpose"},
      {true, R"(^(batched_)?transpose_(\d|[nchw]{4}2|readWrite)|(::|cuda_)reorder|_to_[krsc]{4})"},
      {true, R"((^|::)(im\d?d?2col|col2im|vol2col|col2vol|flip_filter|scaleFilter))"},
      // Tables and workspaces.
      {true, "^cask.*::|kern_precompute_indices|init_device_workspace|offsetPointerArray|GemmPtrsKernel"},
      {true, "xmma.*(helper|_(pre|post)_execute)"},
      // The transforms around a Winograd or FFT product.
      {true,
       R"(winograd_nonfused::|generateWinogradTiles|^fft\dd_|^DSE::|region_transform|Winograd\w*Xform)"},
      // Sums of partial results. Tensile's helpers name no operands.
      {true, "xmma.*split_k_kernel|split_?k_?reduc|ReduceSplitK|segment_k_reduction|reduce_wgrad"},
      {true, "^reduce_1Block|^at::native::reduce_kernel|calc_bias_diff"},
      {true, R"(^Cijk_([a-z\d]+(_[a-z]+)*$|.*PostGSU))"},
      // The steps before and after fused attention.
      {true, "flash.*(combine|clear_dkv|p(re|ost)process|prepare_varlen)|dot_do_o|convert_d[qk]"},
      {true, "fmha.*(reduc|combine|_(odo|dq_convert|dq_shuffle)|OGradDotO|ConvertQGrad)"},
      {true, "^bwd_p(re|ost)process|MergeState|qkv_tma_setup|lean_reduction"},
      {true, "paged_attention\\w*_reduce|^reduce_segments$|^_fwd_kernel_stage2|mla_reduce|merge_attn_states"},
      {true, "reshape_and_cache"},
      // What sorts the tokens before the experts' products, and sums their results.
      {true, "^moe::dev::|^_(combined_routing|sum_bitmatrix|finalize_matmul)|moe_?(align|sorting|sum)"},
      {true,
       "_and_sort_expert|expandInputRows|finalizeMoeRouting|get_group_gemm_starts|marlin.*permute_cols"},
  };
  return table.find(name).value_or(false);
}

KernelRole convolution_role(const KernelName& name) {
  using enum KernelRole;
  static const NameTable<KernelRole> table{
      {weight_gradient, "wgrad|wrw|(bwd|backward|grad)_?weight|stridedB_splitK"},
      {input_gradient, "dgrad|_bwd_|backward|stridedB"},
      {weight_gradient, R"(Conv\ddWgrad|implicit_gemm(::|\d+)wgrad|conv::Operator\)2)", NamePart::full},
      {input_gradient, R"(Conv\ddDgrad|implicit_gemm(::|\d+)(strided_)?dgrad|conv::Operator\)1)",
       NamePart::full},
  };
  return table.find(name).value_or(main);
}

KernelRole role_of(const KernelName& name, Family family) {
  if (is_helper(name)) return KernelRole::helper;
  if (name.function.starts_with("epilogue::")) return KernelRole::epilogue;
  return family == Family::conv ? convolution_role(name) : KernelRole::main;
}

CollectiveKind collective_of(const KernelName& name) {
  using enum CollectiveKind;
  static const NameTable<CollectiveKind> table{
      {all_reduce, "all_*reduce", NamePart::full},
      {all_gather, "all_*gather", NamePart::full},
      {reduce_scatter, "reduce_*scatter", NamePart::full},
      {broadcast, "broadcast", NamePart::full},
      {send_recv, "send_*recv", NamePart::full},
      {all_reduce, "cross_device_reduce_\\dstage"},
      {reduce_scatter, "^userbuffers_.*_rs(_|$)"},
      {all_gather, "^userbuffers_.*_ag$"},
      {send_recv, "^kuserbuffers_pu(sh|ll)"},
  };
  return table.find(name).value_or(unknown);
}

bool saves_flops(const KernelName& name) {
  static const NameTable<bool> table{
      {true, "winograd|fft|^DSE::|mult_and_sum_complex|Sp3AsmConv|region_transform"}};
  return table.find(name).has_value();
}

/// CUTLASS names a kernel by the elements that it loads at once, as in "..._align2".
bool has_narrow_loads(std::string_view name) {
  static const RE2 narrow(R"(_align[12](\D|$))", pattern_options());
  return contains(name, "tensorop") && RE2::PartialMatch(name, narrow);
}

using Words = std::initializer_list<std::string_view>;

bool has_any(std::string_view name, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
}

bool begins_with_any(std::string_view name, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.starts_with(word); });
}

}  // namespace

KernelTraits kernel_traits(std::string_view name) {
  const KernelName parsed = parse_kernel_name(name);
  const Family family = family_of(parsed);
  return {
      .family = family,
      .role = role_of(parsed, family),
      .dtype = kernel_dtype(parsed, family),
      .collective = collective_of(parsed),
      .saves_flops = saves_flops(parsed),
      .converts_layout = has_any(
          name, {"nchwToNhwc", "nhwcToNchw", "batched_transpose_", "transpose_NCHW", "transpose_CNHW"}),
      .has_narrow_loads = has_narrow_loads(name),
      .implies_tensor_cores = begins_with_any(name, {"volta_", "ampere_"}),
      .is_from_pytorch = has_any(name, {"at::native", "2at6native"}),
      .is_from_serving_engine = begins_with_any(name, {"vllm::", "void vllm::", "sgl_kernel::", "sglang::"}),
  };
}

}  // namespace kprof
