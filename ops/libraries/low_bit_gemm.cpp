#include "ops/libraries/low_bit_gemm.h"

#include <array>

#include "ops/libraries/serving_tables.h"
#include "ops/libraries/tensor_search.h"

namespace kprof {

Activations::Activations(const Tensor& tensor)
    : rows(rows_of(tensor)),
      columns(tensor.shape.back()),
      dtype(tensor.dtype == Dtype::u8 ? Dtype::f4x2 : tensor.dtype) {
  if (dtype == Dtype::f4x2) columns = (2 * Count(columns)).value();
}

void require_values(const Tensor& weight, Count values) {
  const Count bits = 8 * dense_bytes(weight);
  require(bits >= values && bits <= 32 * values, "the weight does not fit the input");
}

Dtype product_dtype(Operands& op, Dtype activations) {
  if (const std::optional<Tensor> out = op.optional_tensor("out")) return out->dtype;
  if (const Dtype stated = op.result_dtype(activations); is_full_precision(stated)) return stated;
  if (is_full_precision(activations)) return activations;
  op.assume("result type not recorded, taken as bf16");
  return Dtype::bf16;
}

MarlinOperands::MarlinOperands(Operands& op) : others(op.all_tensors()) {
  const auto packed = std::ranges::find_if(others, holds_integers);
  if (packed == others.end()) lack("its weight was not recorded");
  weight = *packed;
  others.erase(others.begin(), packed + 1);
  // The positions of 2:4 sparse weights are 16-bit integers, and a bias has one dimension fewer.
  const auto scales = std::ranges::find_if(others, [&](const Tensor& t) {
    return t.rank() == weight.rank() && !holds_integers(t) && t.dtype != Dtype::i16;
  });
  require(weight.rank() >= 2 && scales != others.end(), "no scales follow the weight");
  n = scales->shape.back();
}

namespace {

/// `others` are the scales, zero points and bias, of which each is read once.
Cost product(Operands& op, const Tensor& weight, std::int64_t n, bool is_transposed,
             const TensorList& others) {
  const Tensor input = op.tensor("input");
  const Activations a(input);
  const std::int64_t batch = weight.rank() == 3 ? weight.shape[0] : 1;
  require(batch == 1 || (batch > 1 && input.rank() == 3 && input.shape[0] == batch), "the batches differ");
  require_values(weight, Count(batch) * n * a.columns);
  const std::optional<Tensor> out = op.optional_tensor("out");
  require(!out || (out->rank() >= 1 && out->shape.back() == n), "the result does not fit the weight");

  Shape output = input.shape;
  output.back() = n;
  const Count read = bytes_of(input) + bytes_of(weight) + bytes_of(others);
  return {
      .work = {2 * Count(a.rows) * n * a.columns, read + bytes_of(output, product_dtype(op, a.dtype))},
      .problem =
          Gemm{.batch = batch, .m = a.rows / batch, .n = n, .k = a.columns, .b_transposed = is_transposed},
      .dtype = a.dtype,
      .output_shape = output};
}

/// The order of a weight's last two dimensions. If it is packed, it is so along k.
enum class Order : std::uint8_t { nk, kn };

template <Order order>
Cost linear(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor weight = op.tensor("weight");
  require(input.rank() >= 1 && (weight.rank() == 2 || weight.rank() == 3), "the weight is no matrix");
  const std::size_t k_axis = weight.rank() - (order == Order::nk ? 1 : 2);
  const std::size_t n_axis = weight.rank() - (order == Order::nk ? 2 : 1);
  require(weight.dtype != input.dtype || weight.shape[k_axis] == input.shape.back(),
          "the inner dimensions differ");
  const bool is_transposed = weight.has_strides() ? weight.strides[k_axis] == 1 : order == Order::nk;
  return product(op, weight, weight.shape[n_axis], is_transposed,
                 tensors_except(op, "input weight workspace"));
}

constexpr auto nk = linear<Order::nk>;
constexpr auto kn = linear<Order::kn>;

/// The order depends on the backend. Both operands are packed alike, so their shapes tell.
Cost either_order(Operands& op) {
  const Shape input = op.tensor("input").shape;
  const Shape weight = op.tensor("weight").shape;
  return !input.empty() && !weight.empty() && input.back() == weight.back() ? nk(op) : kn(op);
}

/// AWQ packs along n.
Cost awq(Operands& op) {
  const Tensor weight = op.tensor("weight");
  require(weight.rank() == 2 && weight.shape[0] == Activations(op.tensor("input")).columns,
          "the inner dimensions differ");
  return product(op, weight, (8 * Count(weight.shape[1])).value(), false, tensors_except(op, "input weight"));
}

/// The last vector of integers holds locks. Any before it give the order of the activations.
Cost marlin(Operands& op) {
  MarlinOperands b(op);
  const TensorList vectors = integer_tensors(op, 1);
  const auto locks = vectors.empty() ? b.others.end() : std::ranges::find(b.others, vectors.back());
  if (locks != b.others.end()) b.others.erase(locks);
  return product(op, b.weight, b.n, false, b.others);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    // Weights of 16 bits.
    {"vllm::rocm_unquantized_gemm vllm::rocm_unquantized_gemm_impl vllm::cuda_skinny_unquantized_gemm "
     "vllm::cuda_flashinfer_bf16_gemm _rocm_C::wvSplitKrc sglang::bf16_gemm_dispatch sglang::cutedsl_tgv_bf16_gemm",
     "linear", nk, "input weight ..."},
    {"aiter::gemm_a16w16", "linear", nk, "input weight _ out_dtype ..."},
    {"aiter::gemm_a16w16_asm aiter::batched_gemm_bf16 sglang::tiny_gemm_bf16 sglang::cutedsl_tgv_bf16_gemm_out "
     "deep_gemm::bf16_gemm_nt deep_gemm::cublaslt_gemm_nt", "linear", nk, "input weight out ..."},
    {"_rocm_C::wvSplitK _rocm_C::LLMM1", "linear", nk, "weight input ..."},
    {"aiter::wvSpltK aiter::LLMM1 aiter::wv_splitk_small_fp16_bf16", "linear", nk, "weight input out ..."},
    {"_C::fp32_router_gemm _moe_C::dsv3_router_gemm sgl_kernel::dsv3_router_gemm", "linear", nk, "out input weight ..."},
    {"_C::dsv3_fused_a_gemm sgl_kernel::dsv3_fused_a_gemm", "linear", kn, "out input weight ..."},
    {"sglang::jit_dsv3_fused_a_gemm aiter::rocb_mm", "linear", kn, "input weight ..."},
    {"deep_gemm::bf16_gemm_nn deep_gemm::cublaslt_gemm_nn", "linear", kn, "input weight out ..."},
    {"aiter::hipb_mm", "linear", kn, "input weight _ _ out_dtype ..."},

    // Quantised weights.
    {"_C::marlin_gemm _C::gptq_marlin_gemm _C::gptq_marlin_24_gemm _C::fp8_marlin_gemm vllm::marlin_gemm "
     "sgl_kernel::gptq_marlin_gemm sglang::apply_fp4_marlin_linear sglang::apply_fp8_marlin_linear "
     "sglang::unified_apply_gptq_marlin_gemm sglang::unified_apply_gptq_marlin_gemm_with_wtype "
     "torchao::marlin_24_gemm", "linear", marlin, "input ..."},
    {"_C::machete_mm", "linear", kn, "input weight _ out_dtype ..."},
    {"_C::gptq_gemm sgl_kernel::gptq_gemm _rocm_C::gptq_gemm_rdna3 _rocm_C::gptq_gemm_rdna3_wmma", "linear", kn,
     "input weight ..."},
    {"_C::awq_gemm", "linear", awq, "input weight ..."},
    {"_C::ggml_mul_mat_a8 _C::ggml_mul_mat_vec_a8 sgl_kernel::ggml_mul_mat_a8 sgl_kernel::ggml_mul_mat_vec_a8",
     "linear", nk, "weight input ..."},
    {"_weight_int4pack_mm_with_scales_and_zeros torchao::fp16act_fp6weight_linear fbgemm::bf16i4bf16_rowwise "
     "vllm::flashinfer_fp8_blockscale_gemm vllm::dynamic_flashinfer_deepgemm_blockscale_gemm", "linear", nk,
     "input weight ..."},
    {"torchao::quant_llm_linear", "linear", nk, "_ _ input weight ..."},

    // Quantised weights and activations.
    {"_C::cutlass_scaled_mm _C::cutlass_scaled_mm_azp sglang::fp8_blockwise_scaled_mm", "scaled_mm", kn,
     "out input weight ..."},
    {"_C::cutlass_scaled_fp4_mm sgl_kernel::cutlass_scaled_fp4_mm", "scaled_mm", nk, "out input weight ..."},
    {"_C::cutlass_w4a8_mm", "scaled_mm", kn, "input weight _ _ _ _ out_dtype ..."},
    {"sgl_kernel::fp8_scaled_mm sgl_kernel::int8_scaled_mm sgl_kernel::fp8_blockwise_scaled_mm vllm::bmm_fp8 "
     "vllm::mm_mxfp8 sglang::flashinfer_bmm_fp8 sglang::flashinfer_mm_mxfp8", "scaled_mm", kn,
     "input weight _ _ out_dtype ..."},
    {"vllm::flashinfer_mm_fp4 sglang::fp4_gemm", "scaled_mm", either_order, "input weight _ _ _ out_dtype ..."},
    {"vllm::rocm_per_tensor_float_w8a8_scaled_mm_impl", "scaled_mm", kn, "input weight out_dtype ..."},
    {"sgl_kernel::bmm_fp8 flashinfer_kernels::bmm_fp8 gemm::bmm_fp8 sglang::flashinfer_bmm_fp8_batched", "scaled_mm", kn,
     "input weight out _ _ workspace ..."},
    {"_rocm_C::wvSplitKQ aiter::wvSplitKQ", "scaled_mm", nk, "weight input _ out _ _ _ | weight input out _ _ _"},
    {"aiter::gemm_a8w8_ck aiter::gemm_a8w8_asm aiter::gemm_a8w8_bpreshuffle_ck aiter::gemm_a8w8_blockscale_ck "
     "aiter::gemm_a8w8_blockscale_bpreshuffle_ck aiter::flatmm_a8w8_blockscale_asm aiter::mi350_a8w8_blockscale_asm "
     "aiter::batched_gemm_a8w8 aiter::gemm_a4w4_asm aiter::gemm_a4w4_blockscale sglang::aiter_gemm_afp4wfp4",
     "scaled_mm", nk, "input weight _ _ out ..."},
    {"aiter::gemm_a8w8_blockscale aiter::gemm_a8w8_blockscale_bpreshuffle vllm::rocm_aiter_gemm_a8w8_blockscale "
     "vllm::rocm_aiter_gemm_a8w8_blockscale_bpreshuffle vllm::rocm_aiter_triton_gemm_a8w8_blockscale "
     "sglang::flashinfer_gemm_fp8_nt_groupwise", "scaled_mm", nk, "input weight _ _ out_dtype ..."},
    {"aiter::gemm_a8w8 aiter::gemm_a8w8_bpreshuffle vllm::rocm_aiter_w8a8_gemm vllm::rocm_aiter_gemm_a8w8 "
     "vllm::rocm_aiter_gemm_w8a8 vllm::w8a8_triton_block_scaled_mm_func", "scaled_mm", nk,
     "input weight _ _ _ out_dtype ..."},
    {"fbgemm::f8f8bf16_rowwise fbgemm::f8f8bf16_blockwise", "scaled_mm", nk, "input weight ..."},
    {"deep_gemm::fp8_gemm_nt deep_gemm::fp8_fp4_gemm_nt vllm::fp8_gemm_nt_op sglang::deep_gemm_fp8_fp8_bf16_nt "
     "sglang::deep_gemm_mxfp8_fp8_bf16_nt sglang::gemm_nt_f8f8bf16 sglang::gemm_nt_i8i8bf16", "scaled_mm", nk,
     "input _ weight _ out ..."},
    {"deep_gemm::fp8_gemm_nn deep_gemm::fp8_fp4_gemm_nn", "scaled_mm", kn, "input _ weight _ out ..."},
    {"torchao::rowwise_scaled_linear_cutlass_s8s4", "scaled_mm", nk, "input _ weight _ _ out_dtype ..."},
    {"sgl_kernel::qserve_w4a8_per_chn_gemm sgl_kernel::qserve_w4a8_per_group_gemm", "scaled_mm", nk,
     "input weight _ _ _ _ out ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> low_bit_gemm_ops() { return ops; }

}  // namespace kprof
