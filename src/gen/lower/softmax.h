#pragma once

#include "gen/lower/masks.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Rewrites the reductions of a softmax in terms of what one walk along the keys can keep: see Attention.
///
/// It rests on exp(score - s) = exp(score - most) * exp(most - s), for any s that is the same along a row. So
/// it does not matter whether s is the maximum, a logarithm of the total or 0, nor whether the weights are
/// divided before their sum or after it. The functions throw Obstacle.
class Softmax {
 public:
  /// `weighted_sum` is the reduction of the second product, with the first and all between inlined.
  Softmax(const Expr& weighted_sum, const Lowered& lowered);

  /// `value` without reductions.
  Expr streamed(const Expr& value) const;

  const Expr& key() const { return key_; }
  /// With the reduction of the first product in it.
  const Masked& score() const { return score_; }
  const Expr& v() const { return v_; }
  Type weight_type() const { return weight_type_; }

  static Expr most();
  static Expr total();

 private:
  Expr streamed_reduction(const Expr& reduction) const;

  const Lowered& lowered_;
  Expr weighted_sum_;
  Expr key_;
  Masked score_;
  Expr v_;
  Type weight_type_ = Type::f32;
};

}  // namespace kprof::gen
