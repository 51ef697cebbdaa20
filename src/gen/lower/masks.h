#pragma once

#include <limits>

#include "gen/ir/expr.h"

// What a mask leaves of a row of scores.

namespace kprof::gen {

inline constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// `value` where all `conditions` hold, and -inf elsewhere.
struct Masked {
  Expr value;
  Exprs conditions;

  /// Adds the parts of a condition that it does not have yet.
  void require(const Expr& condition, bool holds = true);
  bool has_conditions_of(const Masked& other) const;
  Expr whole() const;
};

/// Finds the masks of a score, whether they choose -inf or add it, also under a positive scale.
Masked masks_of(const Expr& score);

/// From `first` up to `end`.
struct KeyRange {
  Expr first, end;
  bool is_exact = true;  ///< Otherwise some keys within it fail the condition too.
};

/// The keys outside which a condition fails. Of `j <= i and i - j < 8`, it is i - 7 up to i + 1. Both ends
/// lie within 0 and the number of keys.
KeyRange keys_where(const Expr& condition, const Expr& key);

KeyRange all_keys(const Expr& key);
KeyRange intersection(const KeyRange& a, const KeyRange& b);

}  // namespace kprof::gen
