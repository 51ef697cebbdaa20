#include <array>

#include "ops/libraries/cached_attention.h"
#include "ops/libraries/serving_tables.h"
#include "ops/libraries/tensor_search.h"

namespace kprof {
namespace {

/// aiter takes the layout as a string, which the profiler drops. Both engines pass "NHD".
CacheLayout likely_layout(const Tensor& query, const Tensor& key) {
  if (query.rank() != 3 || key.rank() != 4 || key.shape[2] == 0) return CacheLayout::nhd;
  return query.shape[1] % key.shape[2] == 0 ? CacheLayout::nhd : CacheLayout::hnd;
}

/// Each sequence has one query, or the same few in speculative decoding. Other rows are those of prefill
/// requests, which these kernels skip.
Cost decode(Operands& op, const Tensor& pages, std::int64_t sequences, std::optional<std::int64_t> max_k) {
  const Tensor query = op.tensor("query");
  const Tensor key = op.tensor("key");
  CachedAttention attention(op, query, key, op.tensor("value"), likely_layout(query, key));
  sequences = std::min(sequences, query.shape[0]);
  require(sequences > 0, "there are no sequences");
  if (query.rank() == 3)
    attention.divide(sequences, query.shape[0] % sequences == 0 ? query.shape[0] / sequences : 1);
  attention.limit_keys(pages);
  attention.limit_keys(max_k);
  AttentionMask mask = causal_mask;
  if (const auto window = op.integer("window_size"); window > 0) mask.behind = *window - 1;
  return attention.cost(mask);
}

constexpr std::size_t unstated = SIZE_MAX;

/// The longest sequence's length is the integer argument with this number.
template <std::size_t max_k>
Cost decode_by_table(Operands& op) {
  const std::optional<Tensor> table = first_of(integer_tensors(op, 2));
  if (!table) lack("its block table was not recorded");
  const IntegerList integers = op.all_integers();
  return decode(op, *table, table->shape[0],
                max_k < integers.size() ? std::optional(integers.at(max_k)) : std::nullopt);
}

/// A list of all pages follows the offsets of each sequence's.
Cost decode_by_list(Operands& op) {
  const TensorList lists = integer_tensors(op, 1);
  if (lists.size() < 2) lack("its pages were not recorded");
  return decode(op, lists[1], lists[0].shape[0] - 1, {});
}

Cost flashinfer(Operands& op) {
  Tensor query = op.tensor("query");
  if (query.rank() == 2) query.shape.insert(query.shape.begin(), 1);  // a single token
  const std::optional<std::int64_t> layout = op.integer("layout");
  if (!layout) lack("the layout of its keys was not recorded");
  CachedAttention attention(op, query, op.tensor("key"), op.tensor("value"),
                            layout == 0 ? CacheLayout::nhd : CacheLayout::hnd);
  if (op.takes("offsets")) attention.divide(op.tensor("offsets"));
  if (op.takes("pages")) {
    attention.limit_keys(op.tensor("pages"));
  } else {
    attention.own_keys();
    if (!op.takes("offsets")) attention.divide(1);
  }
  AttentionMask mask = causal_mask;
  const std::optional<std::int64_t> mode = op.integer("mask_mode", 1);  // none, causal, or a custom one
  if (mode != 1) mask.ahead.reset();
  if (mode != 0 && mode != 1) op.bound_from_above("its mask is data");
  if (const auto left = op.integer("window_size_left"); left >= 0) mask.behind = left;
  return attention.cost(mask);
}

/// vLLM's op around every backend has only the step's new tokens. The cache and its settings are the layer's.
Cost unified(Operands& op) {
  const Tensor query = op.tensor("query");
  Tensor key = op.tensor("key");
  if (size_of(query.dtype) == 1) key.dtype = query.dtype;  // it was quantised to match the cache
  const CachedAttention attention(op, query, key, op.tensor("value"));
  op.bound_from_above("the layer's window and its cache's type were not recorded");
  return attention.cost(causal_mask);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"vllm::unified_attention", "attention", unified, "query key value ..."},
    {"vllm::unified_attention_with_output", "attention", unified, "query key value result ..."},

    {"_C::paged_attention_v1", "attention", decode_by_table<2>, "result query key value ..."},
    {"_C::paged_attention_v2 _rocm_C::paged_attention aiter::paged_attention_rocm", "attention", decode_by_table<2>,
     "result _ _ _ query key value ..."},
    {"aiter::paged_attention_v1", "attention", decode_by_table<0>,
     "result _ query key value _ _ _ _ _ _ _ _ _ _ _ _ _ _ window_size ..."},
    {"aiter::pa_fwd_naive", "attention", decode_by_table<0>, "query key value ..."},
    {"aiter::pa_fwd_asm", "attention", decode_by_table<unstated>, "query key value ..."},
    {"aiter::paged_attention_ragged", "attention", decode_by_list, "result _ query key value ..."},

    {"flashinfer_kernels::batch_prefill_with_ragged_kv_cache_run", "attention", flashinfer,
     "_ _ _ query key value offsets _ result _ mask_mode layout window_size_left ..."},
    {"flashinfer_kernels::batch_prefill_with_paged_kv_cache_run", "attention", flashinfer,
     "_ _ _ query key value offsets _ pages _ result _ mask_mode layout window_size_left ..."},
    {"flashinfer_kernels::batch_decode_with_paged_kv_cache_run", "attention", flashinfer,
     "_ _ _ query key value _ pages _ result _ layout window_size_left ..."},
    {"flashinfer_kernels::single_prefill_with_kv_cache", "attention", flashinfer,
     "query key value _ result _ mask_mode layout window_size_left ..."},
    {"flashinfer_kernels::single_decode_with_kv_cache", "attention", flashinfer,
     "query key value _ result _ layout window_size_left ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> paged_attention_ops() { return ops; }

}  // namespace kprof
