#include "gen/ir/factors.h"

#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

void collect(const Expr& e, Type type, bool divides, Factors& factors) {
  if (e->type != type || (e->op != Op::multiply && e->op != Op::divide))
    return factors.push_back({e, divides});
  collect(e->operands[0], type, divides, factors);
  collect(e->operands[1], type, divides != (e->op == Op::divide), factors);
}

/// Whether one node with chosen operands can stand for both.
bool are_alike(const Expr& a, const Expr& b) {
  const auto can_be_chosen = [](const Expr& x, const Expr& y) {
    return same(x, y) || (x->type == y->type && !is_constant(x) && !is_constant(y));
  };
  const bool guards_operands = a->op == Op::select || a->op == Op::both || a->op == Op::either;
  return a->op == b->op && a->type == b->type && is_element(a->type) && !a->operands.empty() &&
         a->op != Op::load && a->op != Op::reduce &&
         (!guards_operands || same(a->operands[0], b->operands[0])) &&
         std::ranges::equal(a->operands, b->operands, can_be_chosen);
}

}  // namespace

Factors factors_of(const Expr& product) {
  Factors factors;
  collect(product, product->type, false, factors);
  return factors;
}

Expr product_of(const Factors& factors) {
  Expr product;
  for (const auto& [value, divides] : factors) {
    if (!product && divides) product = constant(1, Type::f32);
    product = product ? binary(divides ? Op::divide : Op::multiply, product, value) : value;
  }
  return product ? product : constant(1, Type::f32);
}

Factors take_factors(Factors& factors, const std::function<bool(const Expr&)>& is_wanted) {
  const auto is_taken = [&](const Factor& factor) { return is_wanted(factor.value); };
  Factors taken = filtered(factors, is_taken);
  std::erase_if(factors, is_taken);
  return taken;
}

Expr select_inside(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (same(if_true, if_false)) return if_true;
  if (!are_alike(if_true, if_false)) return select(condition, if_true, if_false);
  Exprs operands = if_true->operands;
  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i] = select_inside(condition, operands[i], if_false->operands[i]);
  return with_operands(*if_true, std::move(operands));
}

}  // namespace kprof::gen
