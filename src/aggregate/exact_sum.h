#pragma once

#include <algorithm>

#include "core/count.h"

namespace kprof {

/// A sum of reals that are not negative, in fixed point. Unlike a double's, its digits do not depend on how
/// the terms are grouped, so summaries can be merged in any grouping.
struct ExactSum {
  static constexpr double units_per_one = 0x1p40;
  static constexpr double greatest_term = 0x1p63;

  Total units = 0;

  double value() const { return static_cast<double>(units) / units_per_one; }

  ExactSum& operator+=(double term) {
    if (term > 0) units += static_cast<Total>(std::min(term, greatest_term) * units_per_one);
    return *this;
  }
  ExactSum& operator+=(ExactSum other) {
    units += other.units;
    return *this;
  }
};

}  // namespace kprof
