#pragma once

#include "gen/ir/expr.h"

// How errors grow in a kernel's arithmetic. A result whose operands are exact, and that its type holds, is
// exact. So one comparison demands equality on small integers, and a bound on other data.

namespace kprof::gen {

/// A value in f64, and how far from it the result of a right kernel can be.
struct Bounded {
  double value = 0;
  double error = 0;
};

Bounded stored_constant(double value);
Bounded stored_as(Type type, Bounded value);
Bounded cast_to(Type type, Type from, Bounded value);

/// For a stage of floats. A fused kernel may round an inexact value before it scales it, as attention does
/// its weights, so the error is the worst that any multiple of the value can have.
Bounded staged_as(Type type, Bounded value);

/// `type` is that of the operands. For a condition, an error means that it can go either way.
Bounded computed(Op op, Type type, Bounded a, Bounded b);

/// A sum in f32, in any order.
class FloatSum {
 public:
  /// Tensor cores keep fewer bits of a sum whose terms are products of fp8.
  explicit FloatSum(bool is_of_fp8) : is_of_fp8_(is_of_fp8) {}

  void add(Bounded term);
  Bounded total() const;

 private:
  Bounded sum_;
  double magnitude_ = 0;
  double largest_ = 0;
  double count_ = 0;
  bool is_of_fp8_;
  bool is_whole_ = true;
};

}  // namespace kprof::gen
