#include "gen/lower/axes.h"

#include <algorithm>
#include <numeric>

#include "gen/ir/build.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

void substitute_all(const ExprRefs& exprs, const Substitution& values) {
  for (Expr* e : exprs) *e = substitute(*e, values);
}

std::optional<std::int64_t> divisor_of(const Expr& axis, const ExprRefs& exprs) {
  for (const Expr* e : exprs) {
    for (const Op op : {Op::floor_divide, Op::modulo}) {
      for (const Expr& division : find_all(*e, op)) {
        const std::int64_t divisor = integer_of(division->operands[1]);
        if (same(division->operands[0], axis) && extent_of(axis) % divisor == 0) return divisor;
      }
    }
  }
  return std::nullopt;
}

bool walks_as_one(const Expr& e, const Expr& outer, const Expr& inner) {
  if (e->type != Type::index || (e->op != Op::affine && e->op != Op::axis))
    return std::ranges::all_of(e->operands,
                               [&](const Expr& operand) { return walks_as_one(operand, outer, inner); });
  const Linear sum(e);
  return sum.factor_of(outer) == sum.factor_of(inner) * extent_of(inner) &&
         std::ranges::all_of(sum.terms, [&](const Linear::Term& term) {
           return term.atom->op == Op::axis || walks_as_one(term.atom, outer, inner);
         });
}

/// (x // a) // b is x // (a * b).
Expr quotient_of(const Expr& index, std::int64_t divisor) {
  if (index->op != Op::floor_divide) return floor_divide(index, divisor);
  return floor_divide(index->operands[0], integer_of(index->operands[1]) * divisor);
}

/// Writes one x % d as x - d * (x // d), if the sum has the quotient that this cancels.
bool cancel_a_quotient(Linear& sum) {
  for (const auto& [atom, factor] : sum.terms) {
    if (atom->op != Op::modulo) continue;
    const std::int64_t divisor = integer_of(atom->operands[1]);
    const Linear quotient(quotient_of(atom->operands[0], divisor));
    Linear other = sum;
    other.add(Linear(atom), -factor).add(quotient, -factor * divisor);
    if (other.terms.size() + 2 > sum.terms.size()) continue;
    sum = other.add(Linear(atom->operands[0]), factor);
    return true;
  }
  return false;
}

}  // namespace

void split_divided_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs) {
  for (auto place = group.begin(); place != group.end();) {
    const Expr whole = *place;
    const auto divisor = divisor_of(whole, exprs);
    if (!divisor) {
      ++place;
      continue;
    }
    const Exprs halves{lowered.new_axis(whole->name, extent_of(whole) / *divisor),
                       lowered.new_axis(whole->name, *divisor)};
    substitute_all(exprs, {{whole->id, flat_index(halves)}});
    place = group.insert(group.erase(place), halves.begin(), halves.end());
  }
}

void split_at_conditions(Lowered& lowered, Exprs& group, const ExprRefs& exprs) {
  constexpr std::int64_t shortest_piece = 8;
  if (group.empty()) return;
  const Expr whole = group.back();
  for (const Expr& condition : find_all(*exprs.front(), Op::less_equal)) {
    const bool is_below = same(condition->operands[0], whole);
    const Expr& limit = condition->operands[is_below ? 1 : 0];
    if (!same(condition->operands[is_below ? 0 : 1], whole) || !is_constant(limit)) continue;
    const std::int64_t turn = integer_of(limit) + (is_below ? 1 : 0);
    const std::int64_t piece = std::gcd(turn, extent_of(whole));
    if (piece < shortest_piece) continue;
    const Expr pieces = floor_divide(whole, piece);
    const Expr by_piece = is_below ? binary(Op::less, pieces, index_constant(turn / piece))
                                   : binary(Op::less_equal, index_constant(turn / piece), pieces);
    for (Expr* e : exprs) *e = replaced(*e, condition, by_piece);
  }
  split_divided_axes(lowered, group, exprs);
}

void merge_contiguous_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs) {
  for (std::size_t i = group.size(); i-- > 1;) {
    const Expr outer = group[i - 1];
    const Expr inner = group[i];
    const auto allows = [&](const Expr* e) { return walks_as_one(*e, outer, inner); };
    if (lowered.varies(outer) || !std::ranges::all_of(exprs, allows)) continue;
    const Expr merged = lowered.new_axis(inner->name, extent_of(outer) * extent_of(inner));
    substitute_all(exprs, {{outer->id, index_constant(0)}, {inner->id, merged}});
    auto& hints = lowered.tile_hints;
    if (hints.contains(outer->id)) hints[merged->id] = hints[outer->id] * extent_of(inner);
    if (hints.contains(inner->id)) hints.emplace(merged->id, hints[inner->id]);
    group[i - 1] = merged;
    group.erase(group.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

void flatten_axes(Lowered& lowered, Exprs& group, const ExprRefs& exprs, std::int64_t extent) {
  const Expr flat = lowered.new_axis(group.back()->name, extent);
  substitute_all(exprs, unflattened(flat, group));
  for (Expr* e : exprs) *e = recombined(*e);
  group = {flat};
}

Exprs joined(std::initializer_list<Exprs> groups) {
  Exprs axes;
  for (const Exprs& group : groups) axes.insert(axes.end(), group.begin(), group.end());
  return axes;
}

Expr flat_index(const Exprs& axes) {
  return flat_offset(axes, transformed(axes, [](const Expr& axis) { return extent_of(axis); }));
}

Substitution unflattened(const Expr& number, const Exprs& axes) {
  Substitution values;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Expr quotient = floor_divide(number, extent_of(std::span(axes).subspan(i + 1)));
    values[axes[i]->id] = i == 0 ? quotient : modulo(quotient, extent_of(axes[i]));
  }
  return values;
}

Expr recombined(const Expr& root) {
  return rewrite(root, [](const Expr& e) -> Expr {
    if (e->op != Op::affine) return nullptr;
    Linear sum(with_operands(*e, transformed(e->operands, recombined)));
    while (cancel_a_quotient(sum)) continue;
    return sum.expr();
  });
}

}  // namespace kprof::gen
