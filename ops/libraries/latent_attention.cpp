#include <array>

#include "ops/libraries/cached_attention.h"
#include "ops/libraries/serving_tables.h"
#include "ops/libraries/tensor_search.h"

namespace kprof {
namespace {

/// Queries, caches and results, as opposed to indices, scales and statistics.
TensorList tensors_with_heads(Operands& op) {
  return filtered(op.all_tensors(), [](const Tensor& t) { return t.rank() >= 3 && !holds_integers(t); });
}

/// The rotated part of each query and key is a tensor of its own. How the queries are divided among the
/// sequences is in a plan that was made earlier.
Cost flashinfer(Operands& op) {
  const Tensor cache = op.tensor("cache");
  const Tensor rotated = op.tensor("rotated_cache");
  require(cache.rank() == 3 && rotated.rank() == 3, "the cache is not [pages, page, size]");
  CachedAttention attention(op, op.tensor("query"), cache, (Count(cache.shape[2]) + rotated.shape[2]).value(),
                            cache.shape[2]);
  attention.limit_keys(op.tensor("pages"));
  if (op.integer("mask_mode") == 0) {
    op.assume("without a mask, each sequence is taken to have one query");
  } else {
    attention.divide(1);  // which has the most pairs
  }
  return attention.cost(causal_mask);
}

/// The result comes first, then the query in one or two parts, and then the cache.
Cost cutlass(Operands& op) {
  const TensorList tensors = tensors_with_heads(op);
  const std::optional<Tensor> table = first_of(integer_tensors(op, 2));
  if (tensors.size() < 3 || !table) lack("its query, cache and page table were not recorded");
  const Tensor& cache = tensors.back();
  CachedAttention attention(op, tensors[1], cache, cache.shape.back(), tensors[0].shape.back());
  attention.limit_keys(*table);
  return attention.cost(causal_mask);
}

/// Its first integer is the values' size. In sparse attention, each query has a list of keys.
Cost flash_mla(Operands& op) {
  const Tensor query = op.tensor("query");
  const IntegerList integers = op.all_integers();
  if (integers.empty()) lack("the size of its values was not recorded");
  require(query.rank() >= 1, "the query has no dimensions");
  CachedAttention attention(op, query, op.tensor("cache"), query.shape.back(), integers.front());
  if (const TensorList picks = integer_tensors(op, 3); !picks.empty())
    return attention.sparse_cost(element_count(picks));
  const std::optional<Tensor> table = first_of(integer_tensors(op, 2));
  if (!table) lack("its block table was not recorded");
  attention.limit_keys(*table);
  AttentionMask mask = causal_mask;
  if (integers.size() < 2 || integers[1] == 0) mask.ahead.reset();
  return attention.cost(mask);
}

/// The result, whole or in parts, follows the query and the cache. The first integer is the most queries that
/// a sequence has.
Cost aiter(Operands& op) {
  const TensorList tensors = tensors_with_heads(op);
  const IntegerList integers = op.all_integers();
  if (tensors.size() < 3 || integers.empty()) lack("its query, cache and result were not recorded");
  CachedAttention attention(op, tensors[0], tensors[1], tensors[0].shape.back(), tensors[2].shape.back());
  attention.divide(op.tensor("offsets"), integers.front());
  attention.limit_keys(op.tensor("pages"));
  return attention.cost(causal_mask);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"flashinfer_kernels::batch_mla_paged_attention_run", "attention", flashinfer,
     "_ _ _ query _ cache rotated_cache pages result _ mask_mode ..."},
    {"_C::cutlass_mla_decode _C::sm100_cutlass_mla_decode sgl_kernel::cutlass_mla_decode", "attention", cutlass,
     "result ..."},
    {"_flashmla_C::fwd_kvcache_mla _flashmla_C::dense_decode_fwd _flashmla_C::sparse_decode_fwd "
     "_flashmla_C::sparse_prefill_fwd _flashmla_extension_C::fwd_kvcache_mla_fp8 sgl_kernel::fwd_kvcache_mla "
     "sgl_kernel::fwd_kvcache_mla_fp8 sgl_kernel::sparse_prefill_fwd", "attention", flash_mla, "query cache ..."},
    {"aiter::mla_decode_stage1_asm_fwd aiter::mla_prefill_asm_fwd", "attention", aiter, "_ _ offsets _ pages ..."},
    {"vllm::rocm_aiter_mla_decode_fwd vllm::rocm_aiter_mla_decode_fwd_lse", "attention", aiter,
     "_ _ result offsets _ _ pages ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> latent_attention_ops() { return ops; }

}  // namespace kprof
