#include <array>

#include "ops/libraries/low_bit_gemm.h"
#include "ops/libraries/serving_tables.h"
#include "ops/libraries/tensor_search.h"

// Mixtures of experts. Each token makes a row for each expert that it chose. Which those are is data.

namespace kprof {
namespace {

class Routing {
 public:
  Routing(const Tensor& weight, Count rows) {
    require(weight.rank() == 3 && weight.shape[0] > 0, "the weight is not a matrix for each expert");
    experts_ = weight.shape[0];
    chosen_ = std::min<Count>(experts_, rows);
  }

  std::int64_t experts() const { return experts_; }

  /// Of a tensor with a part for each expert, only the parts of those that can have been chosen.
  Count read(const Tensor& tensor) const {
    const bool is_by_expert = tensor.rank() > 0 && tensor.shape[0] == experts_;
    return is_by_expert ? dense_bytes(tensor).value() / experts_ * chosen_ : bytes_of(tensor);
  }

  /// Vectors of integers are left out: they are locks, pointers and the tokens' order, which is scratch.
  Count read(const TensorList& tensors) const {
    Count bytes;
    for (const Tensor& tensor : tensors) {
      if (tensor.rank() != 1 || tensor.dtype > Dtype::i64) bytes += read(tensor);
    }
    return bytes;
  }

 private:
  std::int64_t experts_;
  Count chosen_;
};

/// A lone token's experts all differ, so its cost is known unless some of them are on other GPUs.
Cost routed(Operands& op, Cost cost, bool is_one_token) {
  cost.is_routed = !is_one_token || op.surroundings().world_size > 1;
  if (cost.is_routed) op.bound_from_above("which experts the tokens chose is data");
  return cost;
}

/// One product for each expert. `moved` is the traffic of all but the input and the weight.
Cost grouped_product(const Tensor& input, const Tensor& weight, Count rows, std::int64_t n, Count moved) {
  const Activations a(input);
  const Routing routing(weight, rows);
  require_values(weight, Count(routing.experts()) * n * a.columns);
  return {.work = {2 * rows * n * a.columns, bytes_of(input) + routing.read(weight) + moved},
          .problem = Gemm{.m = rows.value(), .n = n, .k = a.columns, .b_transposed = true},
          .dtype = a.dtype};
}

/// The weight is [experts, n, k], or a transposed view of that. The input may have a row for each token where
/// the result has one for each choice, or the other way round.
Cost grouped(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor weight = op.tensor("weight");
  const Tensor out = op.tensor("out");
  const auto [tokens, rows] = std::minmax({rows_of(input), rows_of(out)});
  const Routing routing(weight, rows);
  const bool is_view = weight.shape[1] == input.shape.back() && weight.shape[2] == out.shape.back();
  const bool is_one_token = tokens == 1 || (out.rank() == 3 && out.shape[0] == 1);
  const Count moved = dense_bytes(out) + routing.read(tensors_except(op, "input weight unused"));
  return routed(op, grouped_product(input, weight, rows, weight.shape[is_view ? 2 : 1], moved), is_one_token);
}

/// Its first integers are the size of a block, the choices of each input row, and whether it applies the
/// router's weights, which are its last tensor.
Cost marlin(Operands& op) {
  const Tensor input = op.tensor("input");
  MarlinOperands b(op);
  const IntegerList integers = op.all_integers();
  if (integers.size() < 3) lack("`top_k` was not recorded");
  require(integers[1] > 0, "`top_k` is not positive");
  const Count rows = Count(rows_of(input)) * integers[1];
  const bool is_one_token =
      rows_of(input) == 1 || (b.others.back().rank() == 2 && rows_of(b.others.back()) == 1);
  if (integers[2] == 0) b.others.pop_back();
  const Count moved = rows * b.n * size_of(Dtype::f16) + Routing(b.weight, rows).read(b.others);
  return routed(op, grouped_product(input, b.weight, rows, b.n, moved), is_one_token);
}

std::int64_t top_k_of(Operands& op, std::int64_t tokens) {
  std::optional<std::int64_t> top_k = op.integer("top_k");
  for (const Tensor& choices : integer_tensors(op, 2)) {
    if (!top_k && choices.shape[0] == tokens) top_k = choices.shape[1];
  }
  if (!top_k) lack("the experts that each token chose were not recorded");
  require(top_k > 0, "`top_k` is not positive");
  return *top_k;
}

/// A whole layer: `up` is [experts, width, hidden], twice as wide if it includes a gate, and `down` is
/// [experts, hidden, width]. Both may be packed along their last axis, or be Marlin's [experts, k / 16,
/// tiles]. What passes between the products is scratch.
Cost fused(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor up = op.tensor("up");
  const Tensor down = op.tensor("down");
  const Activations a(input);
  const std::int64_t top_k = top_k_of(op, a.rows);
  const Count rows = Count(a.rows) * top_k;
  const Routing routing(up, rows);
  const std::int64_t gates = dense_bytes(up) == dense_bytes(down) ? 1 : 2;
  require(down.rank() == 3 && down.shape[0] == up.shape[0] && dense_bytes(up) == gates * dense_bytes(down),
          "the two weights do not fit together");
  const bool is_marlin = contains(op.name(), "marlin");
  require((is_marlin ? 16 * Count(up.shape[1]) : down.shape[1]) == a.columns,
          "the weights do not fit the input");
  const Count width = is_marlin ? 16 * Count(down.shape[1]) : up.shape[1] / gates;
  require_values(down, width * a.columns * routing.experts());

  const Count written = Count(a.rows) * a.columns * (is_full_precision(a.dtype) ? size_of(a.dtype) : 2);
  const Count others = routing.read(tensors_except(op, "input up down unused"));
  const Work second{2 * rows * width * a.columns, routing.read(down) + written};
  const Work first{gates * second.flops, bytes_of(input) + routing.read(up) + others};
  const Generic problem{{{"tokens", Shape{a.rows}},
                         {"top_k", Shape{top_k}},
                         {"experts", Shape{routing.experts()}},
                         {"hidden", Shape{a.columns}},
                         {"width", Shape{width.value()}}}};
  // 8-bit floats are multiplied as such, so the op quantises its input to match.
  const bool is_fp8 = up.dtype == Dtype::f8e4m3 || up.dtype == Dtype::f8e5m2;
  const auto maps_experts = [&](const Tensor& list) { return list.shape[0] > routing.experts(); };
  const bool has_other_experts =
      !op.takes("top_k") && std::ranges::any_of(integer_tensors(op, 1), maps_experts);
  return routed(op,
                {.work = first + second,
                 .problem = problem,
                 .dtype = is_fp8 ? up.dtype : a.dtype,
                 .stages = {{Family::gemm, first}, {Family::gemm, second}}},
                a.rows == 1 && !has_other_experts);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"vllm::fused_experts vllm::inplace_fused_experts vllm::outplace_fused_experts vllm::fused_marlin_moe "
     "vllm::rocm_aiter_fused_moe vllm::rocm_aiter_asm_moe_tkw1 sglang::inplace_fused_experts "
     "sglang::outplace_fused_experts aiter::fused_moe", "experts", fused, "input up down ..."},
    {"sglang::fused_marlin_moe", "experts", fused, "input up down _ _ unused ..."},
    {"aiter::fmoe aiter::fmoe_g1u1 aiter::fmoe_g1u1_a16 aiter::fmoe_g1u1_tkw1 aiter::fmoe_int8_g1u0 "
     "aiter::fmoe_int8_g1u0_a16 aiter::fmoe_fp8_blockscale_g1u1", "experts", fused,
     "out input up down _ unused _ _ top_k ..."},
    {"sglang::sgl_trtllm_fp8_block_scale_moe_wrapper sglang::sgl_trtllm_fp8_block_scale_routed_moe_wrapper", "experts",
     fused, "_ _ input _ up _ down _ _ top_k ..."},
    {"sglang::trtllm_fp8_block_scale_moe_out_wrapper", "experts", fused,
     "_ _ input _ up _ _ _ _ down _ out _ top_k ..."},
    {"sglang::trtllm_fp8_block_scale_routed_moe_out_wrapper", "experts", fused,
     "_ _ _ input _ up _ _ _ _ down _ _ top_k _ _ _ _ _ _ out ..."},
    {"sglang::trtllm_fp8_per_tensor_scale_moe_wrapper", "experts", fused, "_ _ input up _ _ down _ _ top_k ..."},

    {"_moe_C::moe_wna16_marlin_gemm sgl_kernel::moe_wna16_marlin_gemm", "grouped_mm", marlin, "input ..."},
    {"_moe_C::moe_wna16_gemm", "grouped_mm", grouped, "input out weight ..."},
    {"_C::cutlass_moe_mm _C::cutlass_fp4_group_mm _C::cutlass_mxfp4_group_mm _C::cutlass_w4a8_moe_mm "
     "sgl_kernel::cutlass_w4a8_moe_mm sgl_kernel::cutlass_fp4_group_mm sgl_kernel::es_fp8_blockwise_scaled_grouped_mm",
     "grouped_mm", grouped, "out input weight ..."},
    {"sgl_kernel::fp8_blockwise_scaled_grouped_mm", "grouped_mm", grouped, "out _ _ _ _ _ input weight ..."},
    {"aiter::ck_moe_stage1 aiter::moe_stage1_g1u1", "grouped_mm", grouped, "input weight unused _ _ _ out ..."},
    {"aiter::ck_moe_stage2", "grouped_mm", grouped, "input unused weight _ _ _ out ..."},
    {"aiter::moe_cktile2stages_gemm1_ck aiter::moe_cktile2stages_gemm2_ck aiter::deepgemm_ck "
     "deep_gemm::m_grouped_bf16_gemm_nt_contiguous deep_gemm::m_grouped_bf16_gemm_nt_masked "
     "sglang::grouped_gemm_nt_bf16bf16bf16_nopad", "grouped_mm", grouped, "input weight out ..."},
    {"deep_gemm::m_grouped_fp8_gemm_nt_contiguous deep_gemm::m_grouped_fp8_gemm_nt_masked "
     "deep_gemm::m_grouped_fp8_fp4_gemm_nt_contiguous deep_gemm::m_grouped_fp8_fp4_gemm_nt_masked "
     "sglang::grouped_gemm_nt_f8f8bf16_nopad sglang::grouped_gemm_nt_i8i8bf16_nopad", "grouped_mm", grouped,
     "input _ weight _ out ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> expert_ops() { return ops; }

}  // namespace kprof
