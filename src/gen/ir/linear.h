#pragma once

#include <optional>

#include "gen/ir/expr.h"

namespace kprof::gen {

/// An index as `constant` + the sum of factors times atoms. An atom is any index that is not itself a sum.
struct Linear {
  struct Term {
    Expr atom;
    std::int64_t factor = 0;
  };
  std::vector<Term> terms;
  std::int64_t constant = 0;

  explicit Linear(std::int64_t number = 0) : constant(number) {}
  explicit Linear(const Expr& index);

  /// Adds `factor` times `other`.
  Linear& add(const Linear& other, std::int64_t factor = 1);

  std::int64_t factor_of(const Expr& atom) const;

  /// The largest number that divides the constant and every factor but that of `except`. 0 if all are 0.
  std::int64_t common_divisor(const Expr& except = nullptr) const;

  Interval range() const;

  /// Equal sums give the same expression.
  Expr expr() const;

  /// "3 * a - b + 1"
  std::string text(const std::function<std::string(const Expr&)>& atom_text) const;
};

Expr index_constant(std::int64_t value);

/// By how much `index` grows with each step of `axis`, if that is always the same. Of 6 * i + j // 2, it is 6
/// along i, and nothing along j.
std::optional<std::int64_t> stride_along(const Expr& index, const Expr& axis);

/// The row-major offset of `indices` in a box of these extents.
Expr flat_offset(std::span<const Expr> indices, std::span<const std::int64_t> extents);

// These round down, and take a positive divisor. Multiples of the divisor come out of the sum, and what is
// left is dropped if its range decides it: with j in 4, (8 * i + j) // 4 is 2 * i, and (8 * i + j) % 4 is j.
std::int64_t floor_divide(std::int64_t a, std::int64_t divisor);
Expr floor_divide(const Expr& index, std::int64_t divisor);
Expr modulo(const Expr& index, std::int64_t divisor);

/// `index <= 0`, as a comparison of a sum with a constant, or a constant if the range decides it.
Expr at_most_zero(const Linear& index);

constexpr std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_divide(a, b) * b; }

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
  void learn(const Expr& condition, bool holds);
  Interval range_of_atom(const Expr& atom) const;
  Interval narrowed(const Expr& sum, Interval range) const;

  std::vector<std::pair<Expr, Interval>> bounds_;  // of sums without a constant
  bool has_conditions_ = false;
};

}  // namespace kprof::gen
