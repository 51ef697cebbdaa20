#pragma once

#include <cstdint>
#include <optional>

#include "core/count.h"

namespace kprof {

/// The keys that a query may see, as a band around the diagonal. A causal mask has `ahead` = 0.
///
/// With 3 queries (rows), 5 keys, `behind` = 1 and `ahead` = 0, it keeps the pairs marked x:
///
///     top_left:  x . . . .      bottom_right:  . x x . .
///                x x . . .                     . . x x .
///                . x x . .                     . . . x x
///
/// That is 5 pairs and 3 visible keys, or 6 pairs and 4 visible keys.
struct AttentionMask {
  /// Where the diagonal lies when there are more keys than queries, or fewer.
  enum class Corner : std::uint8_t { top_left, bottom_right };

  Corner corner = Corner::top_left;
  std::optional<std::int64_t> behind;  ///< Nothing for no limit.
  std::optional<std::int64_t> ahead;
};

/// The query-key pairs that the mask keeps.
Count kept_pairs(std::int64_t queries, std::int64_t keys, const AttentionMask& mask);

/// The queries, or the keys, of sequences that lie end to end.
struct PackedTokens {
  std::int64_t total = 0;
  std::int64_t longest = 0;  ///< No sequence has more.
};

/// However the tokens are divided among the sequences, some of which may be empty, the mask keeps no more
/// pairs than this. Take 10 tokens in 3 sequences of at most 4, with no mask: the lengths 4, 4 and 2 give the
/// most, 16 + 16 + 4 = 36.
Count most_packed_pairs(std::int64_t sequences, PackedTokens queries, PackedTokens keys,
                        const AttentionMask& mask);

/// The keys that some query sees.
std::int64_t visible_keys(std::int64_t queries, std::int64_t keys, const AttentionMask& mask);

}  // namespace kprof
