#pragma once

#include <cstdint>
#include <optional>

#include "ops/families/attention_mask.h"
#include "ops/operands.h"
#include "ops/serving/batch.h"

namespace kprof {

/// The order of a cache's axes, in FlashInfer's letters: tokens (N), heads (H) and a head's elements (D).
enum class CacheLayout : std::uint8_t { nhd, hnd };

inline constexpr AttentionMask causal_mask{.corner = AttentionMask::Corner::bottom_right, .ahead = 0};

/// A forward pass of attention in which the sequences' lengths are data. Its keys may lie in a pool of pages,
/// whose size says nothing about how many of them are read.
class CachedAttention {
 public:
  /// The query is [tokens, heads, size], with one token to a sequence until `divide` says otherwise, or
  /// [sequences, tokens, heads, size]. A key of five dimensions is vLLM's [pages, heads, size / x, page, x].
  CachedAttention(Operands& op, const Tensor& query, const Tensor& key, const Tensor& value,
                  CacheLayout layout = CacheLayout::nhd);

  /// Latent attention (MLA): all heads share one cached row, whose first `value_size` elements are also the
  /// value. The cache is [pages, page, ...].
  CachedAttention(Operands& op, const Tensor& query, const Tensor& cache, std::int64_t head_size,
                  std::int64_t value_size);

  /// The queries belong to this many sequences, of at most `longest` each.
  void divide(std::int64_t sequences, std::optional<std::int64_t> longest = {});
  /// The same, from the offsets at which the sequences begin and the last one ends.
  void divide(const Tensor& offsets, std::optional<std::int64_t> longest = {});

  /// No sequence has more keys than this, if it is known.
  void limit_keys(std::optional<std::int64_t> longest);
  /// The keys are in these pages: a table with a row for each sequence, or one list for all.
  void limit_keys(const Tensor& pages);
  /// The keys are no pool: sequences have a row of them each, or share one.
  void own_keys();

  /// From the serving step's lengths if they fit the call, and otherwise the tightest bound that is known.
  Cost cost(const AttentionMask& mask) const;
  /// The same where each query picks its own keys, `picks` in all.
  Cost sparse_cost(Count picks) const;

 private:
  CachedAttention(Operands& op, const Tensor& query);

  std::optional<PackedTokens> most_keys() const;
  std::optional<Cost> cost_in_step(const AttentionMask& mask) const;
  Cost cost_of(Count pairs, Count keys, const AttentionMask& mask) const;
  Count widening(std::int64_t queries) const;

  Operands& op_;
  AttentionLayer layer_;
  Dtype result_;
  std::int64_t sequences_;
  PackedTokens queries_;
  std::int64_t pages_ = 0;
  std::int64_t page_size_ = 1;
  std::optional<Count> longest_keys_, total_keys_;
  bool has_stated_limit_ = false;  // as opposed to the capacity of a table
  bool reads_all_keys_ = false;
};

/// FlashAttention's forward pass, for the arguments that its signatures in families/attention.cpp name.
Cost flash_over_cache(Operands& op, const std::optional<Tensor>& page_table, const AttentionMask& mask);

}  // namespace kprof
