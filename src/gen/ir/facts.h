#pragma once

#include "gen/ir/linear.h"

namespace kprof::gen {

/// What the conditions around an expression tell about indices. With i in 10, the index of
/// `X[i - 1] if i >= 1 else 0` spans -1 to 8 by itself, but 0 to 8 under its condition, so it needs no guard.
class Facts {
 public:
  /// These facts, and that `condition` is `holds`.
  Facts assuming(const Expr& condition, bool holds) const;

  /// Covers every value that `index` can take here. It is empty if the facts contradict each other.
  Interval range_of(const Expr& index) const;

  /// Whether an index that is a sum of axes takes the values at both ends of its range.
  bool is_unconditional() const { return !has_conditions_; }

 private:
  struct Bound {
    Expr sum;
    Interval range;
  };

  void learn(const Expr& condition, bool holds);
  Interval range_of_atom(const Expr& atom) const;
  Interval narrowed(const Expr& sum, Interval range) const;

  std::vector<Bound> bounds_;
  bool has_conditions_ = false;
};

}  // namespace kprof::gen
