#include "gen/ir/linear.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/count.h"

namespace kprof::gen {
namespace {

/// `index` is `divisor` * first + second.
std::pair<Linear, Linear> take_multiples(const Linear& index, std::int64_t divisor) {
  Linear quotient(floor_divide(index.constant, divisor));
  Linear rest(index.constant - quotient.constant * divisor);
  for (const auto& [atom, factor] : index.terms) {
    const bool is_multiple = factor % divisor == 0;
    (is_multiple ? quotient : rest).terms.push_back({atom, is_multiple ? factor / divisor : factor});
  }
  return {quotient, rest};
}

Interval quotients(Interval range, std::int64_t divisor) {
  return {floor_divide(range.low, divisor), floor_divide(range.high, divisor)};
}

/// Larger factors come first, as in an offset.
void sort_terms(std::vector<Linear::Term>& terms) {
  std::ranges::sort(terms, {}, [](const Linear::Term& term) {
    return std::tuple(-std::abs(term.factor), term.atom->id, term.atom->hash);
  });
}

}  // namespace

Linear::Linear(const Expr& index) {
  if (index->op == Op::constant || index->op == Op::affine) {
    constant = integer_of(index);
    for (std::size_t i = 0; i < index->factors.size(); ++i)
      terms.push_back({index->operands[i], index->factors[i]});
  } else {
    terms.push_back({index, 1});
  }
}

Linear& Linear::add(const Linear& other, std::int64_t factor) {
  constant = (Count(other.constant) * factor + constant).value();
  for (const Term& term : other.terms) {
    auto own = std::ranges::find_if(terms, [&](const Term& mine) { return same(mine.atom, term.atom); });
    if (own == terms.end()) own = terms.insert(own, {term.atom, 0});
    own->factor = (Count(term.factor) * factor + own->factor).value();
  }
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  return *this;
}

std::int64_t Linear::factor_of(const Expr& atom) const {
  const auto found = std::ranges::find_if(terms, [&](const Term& term) { return same(term.atom, atom); });
  return found == terms.end() ? 0 : found->factor;
}

std::int64_t Linear::common_divisor(const Expr& except) const {
  std::int64_t divisor = std::abs(constant);
  for (const auto& [atom, factor] : terms) {
    if (!except || !same(atom, except)) divisor = std::gcd(divisor, factor);
  }
  return divisor;
}

Interval Linear::range() const {
  Count low = constant;
  Count high = constant;
  for (const auto& [atom, factor] : terms) {
    low += Count(factor) * (factor > 0 ? atom->range.low : atom->range.high);
    high += Count(factor) * (factor > 0 ? atom->range.high : atom->range.low);
  }
  return {low.value(), high.value()};
}

Expr Linear::expr() const {
  if (terms.empty()) return index_constant(constant);
  if (terms.size() == 1 && terms[0].factor == 1 && constant == 0) return terms[0].atom;
  std::vector<Term> sorted = terms;
  sort_terms(sorted);
  Node node{.op = Op::affine, .value = static_cast<double>(constant), .range = range()};
  for (const auto& [atom, factor] : sorted) {
    node.operands.push_back(atom);
    node.factors.push_back(factor);
  }
  return make(std::move(node));
}

std::string Linear::text(const std::function<std::string(const Expr&)>& atom_text) const {
  std::string result;
  const auto append = [&](std::int64_t number, const std::string& part) {
    if (!result.empty()) result += number < 0 ? " - " : " + ";
    result += result.empty() && number < 0 ? "-" + part : part;
  };
  for (const auto& [atom, factor] : terms)
    append(factor, (std::abs(factor) == 1 ? "" : std::to_string(std::abs(factor)) + " * ") + atom_text(atom));
  if (constant != 0 || terms.empty()) append(constant, std::to_string(std::abs(constant)));
  return result;
}

Expr index_constant(std::int64_t value) {
  return make({.value = static_cast<double>(value), .range = {value, value}});
}

std::optional<std::int64_t> stride_along(const Expr& index, const Expr& axis) {
  const Linear linear(index);
  for (const auto& [atom, factor] : linear.terms) {
    if (atom->op != Op::axis && uses(atom, axis)) return std::nullopt;
  }
  return linear.factor_of(axis);
}

Expr flat_offset(std::span<const Expr> indices, std::span<const std::int64_t> extents) {
  Linear offset;
  for (std::size_t i = 0; i < indices.size(); ++i)
    offset = Linear().add(offset, extents[i]).add(Linear(indices[i]));
  return offset.expr();
}

std::int64_t floor_divide(std::int64_t a, std::int64_t divisor) {
  return a / divisor - (a % divisor < 0 ? 1 : 0);
}

Expr floor_divide(const Expr& index, std::int64_t divisor) {
  auto [quotient, rest] = take_multiples(Linear(index), divisor);
  const Interval range = quotients(rest.range(), divisor);
  if (range.low == range.high) return quotient.add(Linear(range.low)).expr();
  const Exprs operands{rest.expr(), index_constant(divisor)};
  return quotient.add(Linear(make({.op = Op::floor_divide, .operands = operands, .range = range}))).expr();
}

Expr modulo(const Expr& index, std::int64_t divisor) {
  Linear rest = take_multiples(Linear(index), divisor).second;
  const Interval range = quotients(rest.range(), divisor);
  if (range.low == range.high) return rest.add(Linear(range.low), -divisor).expr();
  return make(
      {.op = Op::modulo, .operands = {rest.expr(), index_constant(divisor)}, .range = {0, divisor - 1}});
}

Expr at_most_zero(const Linear& index) {
  const Interval range = index.range();
  if (range.high <= 0 || range.low > 0)
    return make({.type = Type::boolean, .value = range.high <= 0 ? 1.0 : 0});
  Linear sum = index;
  sum.constant = 0;
  sort_terms(sum.terms);
  const Exprs sides = sum.terms.front().factor > 0
                          ? Exprs{sum.expr(), index_constant(-index.constant)}
                          : Exprs{index_constant(index.constant), Linear().add(sum, -1).expr()};
  return make({.op = Op::less_equal, .type = Type::boolean, .operands = sides});
}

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
    bounds_.emplace_back(sum.expr(), range);
    bounds_.emplace_back(Linear().add(sum, -1).expr(), Interval{-range.high, -range.low});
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
  return narrowed(atom, quotients(range_of(atom->operands[0]), integer_of(atom->operands[1])));
}

Interval Facts::narrowed(const Expr& sum, Interval range) const {
  for (const auto& [known, bound] : bounds_) {
    if (same(known, sum)) range = {std::max(range.low, bound.low), std::min(range.high, bound.high)};
  }
  return range;
}

}  // namespace kprof::gen
