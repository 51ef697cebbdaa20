#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "ops/cost.h"

namespace kprof {

/// The requests of one phase in a serving engine's step. A request's queries are the tokens that the step
/// computes for it, and its keys are those and the cached ones.
struct Requests {
  /// Sums over the requests.
  struct Lengths {
    std::int64_t keys = 0;
    std::int64_t queries_squared = 0;
    std::int64_t queries_times_keys = 0;

    std::strong_ordering operator<=>(const Lengths&) const = default;
  };

  std::int64_t count = 0;
  std::optional<std::int64_t> tokens = 0;  ///< The sum of their queries. Nothing if the engine does not tell.
  std::optional<Lengths> lengths;

  std::strong_ordering operator<=>(const Requests&) const = default;
};

/// What one step of a serving engine works on.
struct Batch {
  Requests prefill, decode;

  std::optional<std::int64_t> tokens() const {
    return prefill.tokens && decode.tokens ? std::optional(*prefill.tokens + *decode.tokens) : std::nullopt;
  }
  std::strong_ordering operator<=>(const Batch&) const = default;
};

/// One layer's attention, as one GPU has it.
struct AttentionLayer {
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;
  std::int64_t head_size = 0;
  std::int64_t value_size = 0;
  std::optional<std::int64_t> window;  ///< The most keys that a query sees, its own included.
  bool values_are_in_keys = false;     ///< In latent attention, one cached row serves as both.
  Dtype dtype = Dtype::unknown;
  Dtype cache_dtype = Dtype::unknown;
};

/// Causal attention of a batch over its cache. It is exact without a window, and an upper bound with one.
/// Nothing unless each phase that has requests has their lengths. Throws std::overflow_error.
std::optional<Cost> attention_over(const Batch& batch, const AttentionLayer& layer);

}  // namespace kprof
