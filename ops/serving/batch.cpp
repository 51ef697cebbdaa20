#include "ops/serving/batch.h"

#include <algorithm>

namespace kprof {

std::optional<Cost> attention_over(const Batch& batch, const AttentionLayer& layer) {
  Count queries;
  Count keys;
  Count pairs;
  bool is_windowed = false;
  for (const Requests& requests : {batch.prefill, batch.decode}) {
    if (requests.count == 0 && requests.tokens == 0) continue;
    if (!requests.tokens || !requests.lengths) return std::nullopt;
    const Count tokens = *requests.tokens;
    const auto [all_keys, squares, products] = *requests.lengths;
    // The last query of a request sees all its keys, and each earlier one sees one fewer.
    const Count all_pairs = Count(products) - (Count(squares) - tokens).value() / 2;
    queries += tokens;
    pairs += layer.window ? std::min(all_pairs, tokens * *layer.window) : all_pairs;
    keys += layer.window ? std::min<Count>(all_keys, tokens + Count(requests.count) * (*layer.window - 1))
                         : all_keys;
    is_windowed |= layer.window && all_keys > *layer.window;
  }
  const Count width = Count(layer.head_size) + layer.value_size;
  const Count cached_width = layer.values_are_in_keys ? layer.head_size : width;
  const Attention problem{.sequences = batch.prefill.count + batch.decode.count,
                          .heads = layer.heads,
                          .kv_heads = layer.kv_heads,
                          .queries = queries.value(),
                          .keys = keys.value(),
                          .head_size = layer.head_size,
                          .value_size = layer.value_size,
                          .behind = layer.window ? std::optional(*layer.window - 1) : std::nullopt,
                          .ahead = 0};
  const Count cache_bytes = keys * layer.kv_heads * cached_width * size_of(layer.cache_dtype);
  Cost cost{
      {2 * pairs * layer.heads * width, queries * layer.heads * width * size_of(layer.dtype) + cache_bytes},
      problem,
      layer.dtype};
  if (is_windowed) {
    cost.accuracy = Accuracy::upper_bound;
    cost.caveat = "some requests may be shorter than the window";
  }
  return cost;
}

}  // namespace kprof
