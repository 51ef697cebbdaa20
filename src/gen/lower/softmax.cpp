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

bool is_scaled(const Expr& e) {
  return (e->op == Op::multiply || e->op == Op::divide) &&
         std::ranges::any_of(e->operands, [](const Expr& x) { return is_constant(x) && x->value > 0; });
}

/// An exponent as a score and a shift, which is null if there is none: exp(score - shift).
std::pair<Expr, Expr> without_shift(const Expr& e, const Expr& key) {
  if (!is_binary(e->op)) return {e, nullptr};
  const bool is_first = has_score(e->operands[0], key);
  const Expr& other = e->operands[is_first ? 1 : 0];
  const bool shifts = (e->op == Op::add || (e->op == Op::subtract && is_first)) && !uses(other, key) &&
                      has_op(other, Op::reduce);
  if (!shifts && !(is_scaled(e) && is_constant(other) && (is_first || e->op == Op::multiply)))
    return {e, nullptr};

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

  Term(const Expr& term, const Expr& key) {
    add(term, key);
    if (!score.value) throw Obstacle("a sum over the keys has no exp of the scores");
  }

 private:
  void add(const Expr& product, const Expr& key) {
    for (const Factor& factor : factors_of(product)) {
      if (has_score(factor.value, key)) {
        add_weight(factor, key);
      } else {
        (uses(factor.value, key) ? by_key : by_row).push_back(factor);
      }
    }
  }

  void add_weight(const Factor& weight, const Expr& key) {
    const Expr& e = weight.value;
    if (weight.divides || score.value) throw Obstacle("a sum over the keys uses the scores twice");
    if (e->op == Op::cast && is_float(e->type) && is_float(e->operands[0]->type)) {
      if (size_of(e->type) == 1) throw Obstacle("its weights are rounded to {}", name_of(e->type));
      if (e->type != Type::f32) rounding = e->type;
      add(e->operands[0], key);
    } else if (e->op == Op::select && (is_constant(e->operands[1], 0) || is_constant(e->operands[2], 0))) {
      const bool holds = is_constant(e->operands[2], 0);
      add(e->operands[holds ? 1 : 2], key);
      add_condition(holds ? e->operands[0] : unary(Op::opposite, e->operands[0]), key);
    } else if (e->op == Op::exp) {
      Expr exponent;
      std::tie(exponent, shift) = without_shift(e->operands[0], key);
      score = masks_of(exponent);
    } else {
      throw Obstacle("its weights are no multiple of an exp of the scores");
    }
  }

  void add_condition(const Expr& condition, const Expr& key) {
    if (!uses(condition, key)) return row_conditions.push_back(condition);
    score.require(condition);
    is_zero_if_masked = true;
  }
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

}  // namespace

Softmax::Softmax(const Expr& weighted_sum) : weighted_sum_(weighted_sum), key_(axes_of(weighted_sum).back()) {
  if (axes_of(weighted_sum).size() > 1) throw Obstacle("its keys have several axes");
  const Term term(weighted_sum->operands[0], key_);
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

  const Term term(at_key, key_);
  const bool is_weighted = same(reduction, weighted_sum_);
  if (ratio_of(term.score, score_) != 1.0)
    throw Obstacle("the total is not of the same scores as the weights, or has another mask");
  if (!is_weighted && !term.by_key.empty()) throw Obstacle("it has a second weighted sum over the keys");

  const Expr zero = constant(0, Type::f32);
  const Expr exponent = term.shift ? binary(Op::subtract, most(), streamed(term.shift)) : most();
  Factors factors{{is_weighted ? accumulator(Type::f32) : total()}, {unary(Op::exp, exponent)}};
  for (const auto& [value, divides] : term.by_row) factors.push_back({streamed(value), divides});
  Expr sum = product_of(factors);
  if (term.is_zero_if_masked)
    sum = select(binary(Op::equal, most(), constant(-INFINITY, Type::f32)), zero, sum);
  for (const Expr& condition : term.row_conditions) sum = select(streamed(condition), sum, zero);
  return sum;
}

}  // namespace kprof::gen
