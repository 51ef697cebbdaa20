#include "gen/ir/facts.h"

#include <algorithm>
#include <utility>

namespace kprof::gen {

Facts Facts::assuming(const Expr& condition, bool holds) const {
  Facts facts = *this;
  facts.has_conditions_ = true;
  facts.learn(condition, holds);
  return facts;
}

void Facts::learn(const Expr& condition, bool holds) {
  const Exprs& operands = condition->operands;
  if (condition->op == Op::opposite) {
    learn(operands[0], !holds);
  } else if (condition->op == (holds ? Op::both : Op::either)) {
    for (const Expr& operand : operands) learn(operand, holds);
  } else if (condition->op == Op::less_equal && operands[0]->type == Type::index) {
    // At most 0 if it holds, and else at least 1.
    Linear sum = Linear(operands[0]).add(Linear(operands[1]), -1);
    const std::int64_t limit = -std::exchange(sum.constant, 0);
    const Interval range = holds ? Interval{-max_index, limit} : Interval{limit + 1, max_index};
    bounds_.push_back({sum.expr(), range});
    bounds_.push_back({Linear().add(sum, -1).expr(), {-range.high, -range.low}});
  }
}

Interval Facts::range_of(const Expr& index) const {
  Linear sum(index);
  const std::int64_t constant = std::exchange(sum.constant, 0);
  Interval range;
  for (const auto& [atom, factor] : sum.terms) {
    const Interval part = range_of_atom(atom);
    if (part.low > part.high) return part;
    range.low += factor * (factor > 0 ? part.low : part.high);
    range.high += factor * (factor > 0 ? part.high : part.low);
  }
  range = narrowed(sum.expr(), range);
  return {range.low + constant, range.high + constant};
}

Interval Facts::range_of_atom(const Expr& atom) const {
  if (atom->op != Op::floor_divide) return narrowed(atom, atom->range);
  const Interval dividend = range_of(atom->operands[0]);
  const std::int64_t divisor = integer_of(atom->operands[1]);
  return narrowed(atom, {floor_divide(dividend.low, divisor), floor_divide(dividend.high, divisor)});
}

Interval Facts::narrowed(const Expr& sum, Interval range) const {
  for (const Bound& bound : bounds_) {
    if (same(bound.sum, sum))
      range = {std::max(range.low, bound.range.low), std::min(range.high, bound.range.high)};
  }
  return range;
}

}  // namespace kprof::gen
