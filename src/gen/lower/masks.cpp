#include "gen/lower/masks.h"

#include <cmath>

#include "gen/ir/build.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

bool is_minus_infinity(const Expr& e) { return is_constant(e, minus_infinity); }
bool is_positive(const Expr& e) { return is_constant(e) && e->value > 0 && std::isfinite(e->value); }
bool compares_indices(const Expr& e) { return is_comparison(e->op) && e->operands[0]->type == Type::index; }

/// With `not` moved inside, as far as indices go.
Expr normalised(const Expr& condition, bool holds) {
  const Exprs& operands = condition->operands;
  if (condition->op == Op::opposite) return normalised(operands[0], !holds);
  if (condition->op == Op::both || condition->op == Op::either) {
    return binary((condition->op == Op::both) == holds ? Op::both : Op::either,
                  normalised(operands[0], holds), normalised(operands[1], holds));
  }
  if (holds) return condition;
  if (!compares_indices(condition)) return unary(Op::opposite, condition);
  if (condition->op == Op::less_equal) return binary(Op::less, operands[1], operands[0]);
  return binary(condition->op == Op::equal ? Op::not_equal : Op::equal, operands[0], operands[1]);
}

/// Whether -inf in this operand makes the node -inf.
bool passes_on_mask(const Expr& e, std::size_t operand) {
  switch (e->op) {
    case Op::cast: return is_float(e->operands[0]->type) && traits_of(e->type).has_infinity;
    case Op::add: return true;
    case Op::subtract: return operand == 0;
    case Op::multiply: return is_positive(e->operands[1 - operand]);
    case Op::divide: return operand == 0 && is_positive(e->operands[1]);
    default: return false;
  }
}

Expr unmasked(const Expr& e, Masked& masked) {
  if (!is_float(e->type) || e->operands.empty()) return e;
  Exprs operands = e->operands;
  if (e->op == Op::select && (is_minus_infinity(operands[1]) || is_minus_infinity(operands[2]))) {
    const bool holds = is_minus_infinity(operands[2]);
    masked.require(operands[0], holds);
    return unmasked(operands[holds ? 1 : 2], masked);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (passes_on_mask(e, i)) operands[i] = unmasked(operands[i], masked);
  }
  return operands == e->operands ? e : with_operands(*e, operands);
}

KeyRange unknown_keys(const Expr& key) {
  KeyRange range = all_keys(key);
  range.is_exact = false;
  return range;
}

Expr within_keys(const Linear& bound, const Expr& key) {
  return binary(Op::minimum, binary(Op::maximum, bound.expr(), index_constant(0)),
                index_constant(extent_of(key)));
}

/// The keys for which `sum` is at most 0.
KeyRange solve(const Linear& sum, const Expr& key) {
  const auto terms = filtered(sum.terms, [&](const Linear::Term& term) { return uses(term.atom, key); });
  if (terms.size() != 1) return unknown_keys(key);
  const auto& [atom, factor] = terms[0];
  // The atom is at most `bound` if its factor is positive, and else at least that.
  const std::int64_t sign = factor > 0 ? 1 : -1;
  const Linear rest = Linear(atom).add(Linear(atom), factor - 1).add(sum, -1);
  const Linear bound = Linear().add(Linear(floor_divide(rest.expr(), std::abs(factor))), sign);
  const auto bounding = [&](const Expr& part, const Linear& limit) {
    return solve(Linear().add(Linear(part), sign).add(limit, -sign), key);
  };

  if (atom->op == Op::axis) {
    KeyRange range = all_keys(key);
    if (factor > 0) range.end = within_keys(Linear(1).add(bound), key);
    if (factor < 0) range.first = within_keys(bound, key);
    return range;
  }
  if (atom->op == Op::floor_divide) {
    const std::int64_t divisor = integer_of(atom->operands[1]);
    return bounding(atom->operands[0], Linear(factor > 0 ? divisor - 1 : 0).add(bound, divisor));
  }
  if (atom->op == (factor > 0 ? Op::maximum : Op::minimum))
    return intersection(bounding(atom->operands[0], bound), bounding(atom->operands[1], bound));
  return unknown_keys(key);
}

}  // namespace

void Masked::require(const Expr& condition, bool holds) {
  const Expr normal = normalised(condition, holds);
  if (normal->op == Op::both) {
    for (const Expr& part : normal->operands) require(part);
  } else if (!is_among(conditions, normal)) {
    conditions.push_back(normal);
  }
}

bool Masked::has_conditions_of(const Masked& other) const {
  return std::ranges::is_permutation(conditions, other.conditions, same);
}

Expr Masked::whole() const {
  Expr all = constant(1, Type::boolean);
  for (const Expr& condition : conditions) all = binary(Op::both, all, condition);
  return select(all, cast(value, Type::f32), constant(minus_infinity, Type::f32));
}

Masked masks_of(const Expr& score) {
  Masked masked;
  masked.value = unmasked(score, masked);
  return masked;
}

KeyRange keys_where(const Expr& condition, const Expr& key) {
  const Exprs& operands = condition->operands;
  if (condition->op == Op::both || condition->op == Op::either) {
    const KeyRange a = keys_where(operands[0], key);
    const KeyRange b = keys_where(operands[1], key);
    if (condition->op == Op::both) return intersection(a, b);
    return {binary(Op::minimum, a.first, b.first), binary(Op::maximum, a.end, b.end), false};
  }
  if (!compares_indices(condition) || condition->op == Op::not_equal) return unknown_keys(key);
  const Linear difference = Linear(operands[0]).add(Linear(operands[1]), -1);
  const KeyRange at_most = solve(difference, key);
  return condition->op == Op::equal ? intersection(at_most, solve(Linear().add(difference, -1), key))
                                    : at_most;
}

KeyRange all_keys(const Expr& key) { return {index_constant(0), index_constant(extent_of(key))}; }

KeyRange intersection(const KeyRange& a, const KeyRange& b) {
  return {binary(Op::maximum, a.first, b.first), binary(Op::minimum, a.end, b.end), a.is_exact && b.is_exact};
}

}  // namespace kprof::gen
