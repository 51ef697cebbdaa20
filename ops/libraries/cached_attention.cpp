#include "ops/libraries/cached_attention.h"

#include <algorithm>

#include "ops/libraries/tensor_search.h"

namespace kprof {
namespace {

void lower(std::optional<Count>& limit, Count to) { limit = std::min(limit.value_or(to), to); }

/// The requests that a call with this many queries serves. Queries are padded up to a graph's size, and some
/// backends make one call for each phase.
std::optional<Batch> served_by(std::int64_t queries, const Batch& step) {
  if (const auto tokens = step.tokens(); tokens > 0 && tokens <= queries) return step;
  if (queries == 0 || step.prefill.tokens == step.decode.tokens) return std::nullopt;
  if (step.prefill.tokens == queries) return Batch{.prefill = step.prefill};
  if (step.decode.tokens == queries) return Batch{.decode = step.decode};
  return std::nullopt;
}

}  // namespace

CachedAttention::CachedAttention(Operands& op, const Tensor& query) : op_(op) {
  require(query.rank() == 3 || query.rank() == 4, "the query is not [tokens, heads, size]");
  layer_ = {.heads = query.shape[query.rank() - 2], .head_size = query.shape.back(), .dtype = query.dtype};
  const std::optional<Tensor> result = op.optional_tensor("result");
  result_ = size_of(query.dtype) == 1 ? Dtype::bf16 : query.dtype;  // fp8 is widened
  if (result) result_ = result->dtype;
  sequences_ = query.shape[0];
  queries_.longest = query.rank() == 4 ? query.shape[1] : 1;
  queries_.total = (Count(sequences_) * queries_.longest).value();
}

CachedAttention::CachedAttention(Operands& op, const Tensor& query, const Tensor& key, const Tensor& value,
                                 CacheLayout layout)
    : CachedAttention(op, query) {
  require(key.rank() >= 3 && key.rank() <= 5 && element_count(key.shape) > 0,
          "the keys are not [tokens, heads, size], nor pages of that");
  Shape shape = key.shape;
  if (key.rank() == 5) shape = {shape[0], shape[3], shape[1], shape[2] * shape[4]};
  if (key.rank() < 5 && layout == CacheLayout::hnd) std::swap(shape.end()[-3], shape.end()[-2]);
  pages_ = shape[0];
  page_size_ = shape.size() == 4 ? shape[1] : 1;
  layer_.kv_heads = shape.end()[-2];
  layer_.cache_dtype = key.dtype;

  const std::int64_t rows = rows_of({shape});
  const std::int64_t values = element_count(value.shape).value();
  layer_.value_size = values / rows;
  require(shape.back() == layer_.head_size && layer_.heads % layer_.kv_heads == 0 && values % rows == 0,
          "the query, key and value do not fit together");
  // FlashAttention 3 runs latent attention with a second query, which it multiplies by the values.
  if (op.optional_tensor("value_query")) {
    layer_.head_size = (Count(layer_.head_size) + layer_.value_size).value();
    layer_.values_are_in_keys = true;
  }
}

CachedAttention::CachedAttention(Operands& op, const Tensor& query, const Tensor& cache,
                                 std::int64_t head_size, std::int64_t value_size)
    : CachedAttention(op, query) {
  require(cache.rank() >= 3 && element_count(cache.shape) > 0, "the cache is not [pages, page, size]");
  require(value_size > 0 && value_size <= head_size, "the values are not a part of the keys");
  pages_ = cache.shape[0];
  page_size_ = rows_of(cache) / pages_;
  layer_.head_size = head_size;
  layer_.value_size = value_size;
  layer_.values_are_in_keys = true;
  layer_.cache_dtype = cache.dtype;
}

void CachedAttention::divide(std::int64_t sequences, std::optional<std::int64_t> longest) {
  require(sequences > 0, "there are no sequences");
  sequences_ = sequences;
  queries_.longest = longest > 0 ? std::min(*longest, queries_.total) : queries_.total;
  queries_.total = std::min<Count>(queries_.total, Count(sequences) * queries_.longest).value();
}

void CachedAttention::divide(const Tensor& offsets, std::optional<std::int64_t> longest) {
  divide(element_count(offsets.shape).value() - 1, longest);
}

void CachedAttention::limit_keys(std::optional<std::int64_t> longest) {
  if (longest <= 0) return;
  lower(longest_keys_, *longest);
  has_stated_limit_ = true;
}

void CachedAttention::limit_keys(const Tensor& pages) {
  require(pages.rank() == 1 || pages.rank() == 2, "the pages are neither a list nor a table");
  lower(pages.rank() == 2 ? longest_keys_ : total_keys_, Count(pages.shape.back()) * page_size_);
}

void CachedAttention::own_keys() {
  lower(total_keys_, Count(pages_) * page_size_);
  if (page_size_ > 1) lower(longest_keys_, page_size_);
  reads_all_keys_ = !op_.optional_tensor("used_keys");
}

/// A table with room for more keys than the pool holds was made for the worst case, and tells nothing.
std::optional<PackedTokens> CachedAttention::most_keys() const {
  std::optional<Count> total = total_keys_;
  if (longest_keys_) lower(total, *longest_keys_ * sequences_);
  if (!total || (!has_stated_limit_ && *total > Count(pages_) * page_size_)) return std::nullopt;
  return PackedTokens{total->value(), std::min(longest_keys_.value_or(*total), *total).value()};
}

/// The bytes by which the result's type adds to, or takes from, a result of the query's type.
Count CachedAttention::widening(std::int64_t queries) const {
  return Count(queries) * layer_.heads * layer_.value_size * (size_of(result_) - size_of(layer_.dtype));
}

Cost CachedAttention::cost_of(Count pairs, Count keys, const AttentionMask& mask) const {
  const Count width = Count(layer_.head_size) + layer_.value_size;
  const Count cached_row = layer_.kv_heads * (layer_.values_are_in_keys ? layer_.head_size : width);
  const Count read = std::min(keys, Count(pages_) * page_size_) * cached_row * size_of(layer_.cache_dtype);
  const Count per_query = layer_.heads * width * size_of(layer_.dtype);
  return {{2 * pairs * layer_.heads * width, read + queries_.total * per_query + widening(queries_.total)},
          Attention{1, sequences_, layer_.heads, layer_.kv_heads, queries_.total, keys.value(),
                    layer_.head_size, layer_.value_size, mask.behind, mask.ahead},
          layer_.dtype};
}

std::optional<Cost> CachedAttention::cost_in_step(const AttentionMask& mask) const {
  const Batch* step = op_.surroundings().batch;
  const bool is_causal = mask.ahead == 0 || queries_.longest == 1;
  const std::optional<Batch> batch = step && is_causal ? served_by(queries_.total, *step) : std::nullopt;
  if (!batch) return std::nullopt;
  AttentionLayer layer = layer_;
  if (mask.behind) layer.window = (Count(*mask.behind) + 1).value();
  std::optional<Cost> cost = attention_over(*batch, layer);
  if (cost) cost->work.bytes += widening(std::get<Attention>(cost->problem).queries);
  return cost;
}

Cost CachedAttention::cost(const AttentionMask& mask) const {
  std::optional<Cost> bound;
  if (const std::optional<PackedTokens> keys = most_keys()) {
    const Count in_windows = mask.behind ? queries_.total + Count(sequences_) * *mask.behind : keys->total;
    bound = cost_of(most_packed_pairs(sequences_, queries_, *keys, mask),
                    std::min<Count>(keys->total, in_windows), mask);
  }
  // A call that cannot hold the step's work does a part of it, such as the new tokens without their prefix.
  if (auto cost = cost_in_step(mask); cost && (!bound || cost->work.flops <= bound->work.flops)) {
    if (cost->accuracy == Accuracy::upper_bound) op_.bound_from_above(cost->caveat);
    return std::move(*cost);
  }
  if (!bound) lack("the lengths of paged keys are data");
  if (sequences_ > 1 || !reads_all_keys_) op_.bound_from_above("sequence lengths are data");
  return std::move(*bound);
}

Cost CachedAttention::sparse_cost(Count picks) const {
  op_.bound_from_above("the keys that each query picks are data");
  return cost_of(picks, std::min(picks, Count(pages_) * page_size_), {});
}

Cost flash_over_cache(Operands& op, const std::optional<Tensor>& page_table, const AttentionMask& mask) {
  const Tensor query = op.tensor("query");
  const Tensor key = op.tensor("key");
  CachedAttention attention(op, query, key, op.tensor("value"));
  if (query.rank() == 3) attention.divide(op.tensor("cum_seq_q"), op.integer("max_q"));
  attention.limit_keys(op.integer("max_k"));
  if (page_table) {
    attention.limit_keys(*page_table);
  } else {
    attention.own_keys();
  }
  Cost cost = attention.cost(mask);
  for (const std::string_view appended : {"new_key", "new_value"}) {
    if (const auto rows = op.optional_tensor(appended)) cost.work.bytes += bytes_of(rows->shape, key.dtype);
  }
  return cost;
}

}  // namespace kprof
