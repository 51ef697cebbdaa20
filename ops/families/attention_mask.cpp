#include "ops/families/attention_mask.h"

#include <algorithm>

namespace kprof {
namespace {

Count triangle(Count side) {
  const std::int64_t n = std::max<std::int64_t>(side.value(), 0);
  return n % 2 == 0 ? Count(n / 2) * (side + 1) : Count(n / 2 + 1) * n;
}

/// The pairs (q, k) with k - q <= offset: a triangle, less what sticks out above the first query and past the
/// last key.
Count pairs_up_to(std::int64_t queries, std::int64_t keys, Count offset) {
  if (offset >= keys) return Count(queries) * keys;
  return triangle(offset + queries) - triangle(offset) - triangle(offset + queries - keys);
}

/// The band is the pairs with `lowest` <= k - q <= `highest`.
struct Band {
  Count lowest;
  Count highest;
};

Band band_of(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const Count diagonal = mask.corner == AttentionMask::Corner::bottom_right ? keys - queries : 0;
  const std::int64_t everything = std::max(queries, keys);
  return {diagonal - std::min(mask.behind.value_or(everything), everything),
          diagonal + std::min(mask.ahead.value_or(everything), everything)};
}

}  // namespace

Count kept_pairs(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const auto [lowest, highest] = band_of(queries, keys, mask);
  return pairs_up_to(queries, keys, highest) - pairs_up_to(queries, keys, lowest - 1);
}

std::int64_t visible_keys(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const auto [lowest, highest] = band_of(queries, keys, mask);
  const Count visible = std::min<Count>(highest + queries, keys) - std::max<Count>(lowest, 0);
  return queries == 0 ? 0 : std::max<std::int64_t>(visible.value(), 0);
}

}  // namespace kprof
