#include <algorithm>
#include <array>

#include "core/text.h"
#include "ops/libraries/serving_tables.h"

namespace kprof {
namespace {

struct Alias {
  std::string_view prefix, part, listed_as;
};

// FlashInfer compiles a library for each set of types and sizes, and names it after them. SGLang's profiler
// wraps Python functions in ops that it numbers.
// clang-format off
constexpr auto aliases = std::to_array<Alias>({
    {"batch_prefill_with_", "::ragged_run", "flashinfer_kernels::batch_prefill_with_ragged_kv_cache_run"},
    {"batch_prefill_with_", "::paged_run", "flashinfer_kernels::batch_prefill_with_paged_kv_cache_run"},
    {"batch_decode_with_", "::run", "flashinfer_kernels::batch_decode_with_paged_kv_cache_run"},
    {"batch_mla_attention_", "::run", "flashinfer_kernels::batch_mla_paged_attention_run"},
    {"single_prefill_with_", "::run", "flashinfer_kernels::single_prefill_with_kv_cache"},
    {"single_decode_with_", "::run", "flashinfer_kernels::single_decode_with_kv_cache"},
    {"sglang_profiler::", "_paged_attention_ragged_", "aiter::paged_attention_ragged"},
});
// clang-format on

/// Ops that also multiply matrices are left to their kernels' names.
bool is_collective(std::string_view op) {
  static const auto libraries =
      split("vllm _C _C_custom_ar sglang sgl_kernel aiter flashinfer trtllm symm_mem deep_ep", ' ');
  const std::size_t colons = op.find("::");
  if (colons == std::string_view::npos || std::ranges::count(libraries, op.substr(0, colons)) == 0)
    return false;
  const auto mentions = [op](std::string_view words) {
    return std::ranges::any_of(split(words, ' '), [op](std::string_view word) { return contains(op, word); });
  };
  return mentions(
             "all_reduce allreduce all_gather allgather reduce_scatter reducescatter all_to_all alltoall "
             "a2a nvshmem_ nccl_ deep_ep::") &&
         !mentions("matmul gemm _mm");
}

}  // namespace

const OpSpec* unlisted_serving_op(std::string_view base_name) {
  for (const auto& [prefix, part, listed_as] : aliases) {
    if (base_name.starts_with(prefix) && contains(base_name, part)) return find_op(listed_as);
  }
  static constexpr OpSpec collective{.op_class = "collective", .family = Family::communication};
  return is_collective(base_name) ? &collective : nullptr;
}

}  // namespace kprof
