#include "gen/lower/softmax.h"

#include <cmath>

#include "gen/ir/build.h"
#include "gen/ir/factors.h"
#include "gen/lower/steps.h"

namespace kprof::gen {
namespace {

/// Whether it has the first product at this key. A row's statistics have it only at keys of their own.
bool has_score(const Expr& e, const Expr& key) {
  return std::ranges::any_of(find_all(e, Op::reduce), [&](const Expr& sum) { return uses(sum, key); });
}

/// An exponent as a score and a shift, which is null if there is none: exp(score - shift).
std::pair<Expr, Expr> without_shift(const Expr& e, const Expr& key) {
  if (!is_binary(e->op)) return {e, nullptr};
  const bool is_first = has_score(e->operands[0], key);
  const Expr& other = e->operands[is_first ? 1 : 0];
  const bool shifts = (e->op == Op::add || (e->op == Op::subtract && is_first)) && !uses(other, key) &&
                      has_op(other, Op::reduce);
  const bool scales =
      is_constant(other) && other->value > 0 && (e->op == Op::multiply || (e->op == Op::divide && is_first));
  if (!shifts && !scales) return {e, nullptr};

  const auto [score, shift] = without_shift(e->operands[is_first ? 0 : 1], key);
  if (!shifts)
    return shift ? std::pair(binary(e->op, score, other), binary(e->op, shift, other)) : std::pair(e, shift);
  const Expr own = e->op == Op::add ? unary(Op::negate, other) : other;
  return {score, shift ? binary(Op::add, shift, own) : own};
}

/// The term of a sum over the keys: exp(score - shift) times other factors, or 0 where a condition fails.
struct Term {
  Masked score;
  Expr shift;
  Factors by_key, by_row;
  Exprs row_conditions;
  bool is_zero_if_masked = false;  ///< Even where the shift is -inf.
  Type rounding = Type::f32;

  Term(const Expr& term, Expr key, const Lowered& lowered) : key_(std::move(key)), lowered_(lowered) {
    add(term);
    if (!score.value) throw Obstacle("a sum over the keys has no exp of the scores");
  }

 private:
  void add(const Expr& product) {
    for (const Factor& factor : factors_of(product)) {
      if (has_score(factor.value, key_)) {
        add_weight(factor);
      } else {
        (uses(factor.value, key_) ? by_key : by_row).push_back(factor);
      }
    }
  }

  void add_weight(const Factor& weight) {
    const Expr& e = weight.value;
    if (weight.divides || score.value) throw Obstacle("a sum over the keys uses the scores twice");
    if (e->op == Op::cast && is_float(e->type) && is_float(e->operands[0]->type)) {
      if (size_of(e->type) == 1) throw Obstacle("its weights are rounded to {}", name_of(e->type));
      if (e->type != Type::f32) rounding = e->type;
      add(e->operands[0]);
    } else if (e->op == Op::select && is_constant(e->operands[2], 0)) {
      add_under(e->operands[0], e->operands[1]);
    } else if (e->op == Op::select && is_constant(e->operands[1], 0)) {
      add_under(unary(Op::opposite, e->operands[0]), e->operands[2]);
    } else if (e->op == Op::exp) {
      Expr exponent;
      std::tie(exponent, shift) = without_shift(e->operands[0], key_);
      if (find_all(exponent, Op::reduce).size() > 1)
        throw Obstacle("its exp is not of a score less something that stays the same along the row");
      score = masks_of(exponent);
    } else {
      throw Obstacle("its weights are no multiple of an exp of the scores");
    }
  }

  /// Whatever the condition keeps from being read stays under it.
  void add_under(const Expr& condition, const Expr& product) {
    const Factors outer_by_key = std::exchange(by_key, {});
    const auto outer_by_row = std::ssize(by_row);
    add(product);
    const bool masks = uses(condition, key_) || !is_safe_anywhere(product, lowered_);
    if (masks) {
      Masked masked{score.value};
      masked.require(condition);
      for (const Expr& inner : score.conditions) masked.require(inner);
      score = masked;
      is_zero_if_masked = true;
      const Expr values = product_of(by_key);
      if (!by_key.empty()) by_key = {{select(condition, values, constant(0, values->type))}};
    }
    by_key.insert(by_key.begin(), outer_by_key.begin(), outer_by_key.end());
    if (!uses(condition, key_)) return row_conditions.push_back(condition);
    if (!is_safe_anywhere(product_of({by_row.begin() + outer_by_row, by_row.end()}), lowered_))
      throw Obstacle("one of its indices is in range only under its mask");
  }

  Expr key_;
  const Lowered& lowered_;
};

/// Removes the positive constants that scale a score, and returns their product.
double take_scale(Expr& score) {
  Factors factors = factors_of(score);
  const Factors scales = take_factors(factors, [](const Expr& e) { return is_constant(e) && e->value > 0; });
  score = product_of(factors);
  return product_of(scales)->value;
}

/// How many times `a` is `b`. Nothing unless they differ in scale alone.
std::optional<double> ratio_of(Masked a, Masked b) {
  const double ratio = take_scale(a.value) / take_scale(b.value);
  return same(a.value, b.value) && a.has_conditions_of(b) ? std::optional(ratio) : std::nullopt;
}

/// A scale and its inverse would not cancel exactly in a kernel, which matters for a huge maximum.
Expr without_idle_scale(const Expr& shift) {
  Expr unscaled = shift;
  return std::abs(take_scale(unscaled) - 1) < 0x1p-40 ? unscaled : shift;
}

}  // namespace

Softmax::Softmax(const Expr& weighted_sum, const Lowered& lowered)
    : lowered_(lowered), weighted_sum_(weighted_sum), key_(axes_of(weighted_sum).back()) {
  if (axes_of(weighted_sum).size() > 1) throw Obstacle("its keys have several axes");
  const Term term(weighted_sum->operands[0], key_, lowered);
  score_ = term.score;
  v_ = product_of(term.by_key);
  weight_type_ = term.rounding;
}

Expr Softmax::most() { return held("most", Type::f32, false); }
Expr Softmax::total() { return held("total", Type::f32, false); }

Expr Softmax::streamed(const Expr& value) const {
  return rewrite(value, [&](const Expr& e) { return e->op == Op::reduce ? streamed_reduction(e) : nullptr; });
}

Expr Softmax::streamed_reduction(const Expr& reduction) const {
  const Exprs axes = axes_of(reduction);
  if (axes.size() > 1 || extent_of(axes) != extent_of(key_) || !has_score(reduction->operands[0], axes[0]))
    throw Obstacle("a reduction of the scores does not run over all keys");
  const Expr at_key = substitute(reduction->operands[0], {{axes[0]->id, key_}});
  if (reduction->combine == Op::maximum) {
    const auto ratio = ratio_of(masks_of(at_key), score_);
    if (!ratio) throw Obstacle("the maximum is not of the same scores as the weights, or has another mask");
    return binary(Op::multiply, most(), constant(*ratio, Type::f32));
  }
  if (reduction->combine != Op::add)
    throw Obstacle("a reduction of the scores is neither a maximum nor a sum");

  const Term term(at_key, key_, lowered_);
  const bool is_weighted = same(reduction, weighted_sum_);
  if (ratio_of(term.score, score_) != 1.0)
    throw Obstacle("the total is not of the same scores as the weights, or has another mask");
  if (!is_weighted && !term.by_key.empty()) throw Obstacle("it has a second weighted sum over the keys");

  const Expr zero = constant(0, Type::f32);
  const Expr exponent =
      term.shift ? binary(Op::subtract, most(), without_idle_scale(streamed(term.shift))) : most();
  Factors factors{{is_weighted ? accumulator(Type::f32) : total()}, {unary(Op::exp, exponent)}};
  for (const auto& [value, divides] : term.by_row) factors.push_back({streamed(value), divides});
  Expr sum = product_of(factors);
  if (term.is_zero_if_masked)
    sum = select(binary(Op::equal, most(), constant(minus_infinity, Type::f32)), zero, sum);
  for (const Expr& condition : term.row_conditions) sum = select(streamed(condition), sum, zero);
  return sum;
}

}  // namespace kprof::gen
