#pragma once

#include "gen/ir/expr.h"

// Products taken apart and put together again. Only the order of their roundings changes.

namespace kprof::gen {

struct Factor {
  Expr value;
  bool divides = false;
};
using Factors = std::vector<Factor>;

/// Of a * b / (c * d): a and b, and then c and d, which divide.
Factors factors_of(const Expr& product);

/// Without a cast to f32.
inline Expr unwidened(const Expr& value) {
  return value->op == Op::cast && value->type == Type::f32 ? value->operands[0] : value;
}

/// Of no factors it is 1.
Expr product_of(const Factors& factors);

/// Those that `is_wanted` picks, which leave `factors`.
Factors take_factors(Factors& factors, const std::function<bool(const Expr&)>& is_wanted);

/// `if_true if condition else if_false`, with the condition as far inside as the two are built alike:
/// `(A[i] - 8 if c else B[i] - 8)` becomes `(A[i] if c else B[i]) - 8`.
Expr select_inside(const Expr& condition, const Expr& if_true, const Expr& if_false);

}  // namespace kprof::gen
