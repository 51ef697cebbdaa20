#include "ops/families/attention_mask.h"

#include <algorithm>
#include <functional>
#include <ranges>

namespace kprof {
namespace {

Count triangle(Count side) {
  const std::int64_t n = std::max<std::int64_t>(side.value(), 0);
  return n % 2 == 0 ? Count(n / 2) * (side + 1) : Count(n / 2 + 1) * n;
}

/// The pairs (q, k) with k - q <= offset: a triangle, less what sticks out above the first query and past the
/// last key. For 3 queries, 3 keys and an offset of 1 that is 10 - 1 - 1 = 8:
///
///     o            <- above the first query
///     x x .
///     x x x
///     x x x o      <- past the last key
Count pairs_up_to(std::int64_t queries, std::int64_t keys, Count offset) {
  if (offset >= keys) return Count(queries) * keys;
  return triangle(offset + queries) - triangle(offset) - triangle(offset + queries - keys);
}

/// The lowest and the highest k - q of the pairs that the mask keeps.
std::pair<Count, Count> band_of(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const Count diagonal = mask.corner == AttentionMask::Corner::bottom_right ? keys - queries : 0;
  const std::int64_t everything = std::max(queries, keys);
  return {diagonal - std::min(mask.behind.value_or(everything), everything),
          diagonal + std::min(mask.ahead.value_or(everything), everything)};
}

/// A bound on the sum of `pairs_of(length)` over the sequences. In a band, the pairs that one more token adds
/// first rise, then stay level, then fall. While they do not fall, it is best to fill one sequence after
/// another: 10 tokens in sequences of at most 4 go as 4, 4 and 2. Otherwise it is best to spread them evenly,
/// as 4, 3 and 3, but no thinner than the length that has the most pairs for each token.
Count best_division(std::int64_t sequences, PackedTokens tokens,
                    const std::function<Count(std::int64_t)>& pairs_of) {
  const auto [total, longest] = tokens;
  if (total / longest >= sequences) return pairs_of(longest) * sequences;
  const auto gain = [&](std::int64_t length) { return pairs_of(length) - pairs_of(length - 1); };
  const bool longer_is_better = longest == 1 || (gain(longest) > 0 && gain(longest) >= gain(longest - 1));
  if (longer_is_better) return pairs_of(longest) * (total / longest) + pairs_of(total % longest);

  // The length with the most pairs for each token.
  const std::int64_t best = *std::ranges::partition_point(
      std::views::iota(std::int64_t{1}, longest),
      [&](std::int64_t length) { return gain(length + 1) * length >= pairs_of(length); });
  if (const std::int64_t even = total / sequences; even >= best)
    return pairs_of(even) * sequences + gain(even + 1) * (total % sequences);
  const Total of_rest = Total{pairs_of(best).value()} * (total % best) / best;
  return pairs_of(best) * (total / best) + static_cast<std::int64_t>(of_rest);
}

/// Without a mask, the most pairs come from filling one sequence after another.
Count most_unmasked_pairs(std::int64_t sequences, PackedTokens queries, PackedTokens keys) {
  const std::int64_t full = std::min({sequences, queries.total / queries.longest, keys.total / keys.longest});
  const auto next = [&](PackedTokens side) {
    return std::min(side.longest, side.total - full * side.longest);
  };
  return Count(full) * queries.longest * keys.longest +
         (full < sequences ? Count(next(queries)) * next(keys) : 0);
}

}  // namespace

Count kept_pairs(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const auto [lowest, highest] = band_of(queries, keys, mask);
  return pairs_up_to(queries, keys, highest) - pairs_up_to(queries, keys, lowest - 1);
}

// A sequence loses no pairs when it is given more keys or more queries, so each side gives a bound with the
// other at its longest.
Count most_packed_pairs(std::int64_t sequences, PackedTokens queries, PackedTokens keys,
                        const AttentionMask& mask) {
  if (sequences == 0 || queries.longest == 0 || keys.longest == 0) return 0;
  return std::min(
      {best_division(sequences, queries, [&](std::int64_t n) { return kept_pairs(n, keys.longest, mask); }),
       best_division(sequences, keys, [&](std::int64_t n) { return kept_pairs(queries.longest, n, mask); }),
       most_unmasked_pairs(sequences, queries, keys)});
}

std::int64_t visible_keys(std::int64_t queries, std::int64_t keys, const AttentionMask& mask) {
  const auto [lowest, highest] = band_of(queries, keys, mask);
  const Count visible = std::min<Count>(highest + queries, keys) - std::max<Count>(lowest, 0);
  return queries == 0 ? 0 : std::max<std::int64_t>(visible.value(), 0);
}

}  // namespace kprof
