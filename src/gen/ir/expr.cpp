#include "gen/ir/expr.h"

#include <algorithm>
#include <bit>

#include "core/count.h"
#include "core/error.h"

namespace kprof::gen {
namespace {

constexpr std::size_t max_size = 20'000;
constexpr std::size_t max_depth = 400;

void mix(std::size_t& hash, std::uint64_t part) { hash = std::rotl((hash ^ part) * 0x9E3779B97F4A7C15, 29); }

void collect(const Expr& e, Op op, Exprs& found) {
  if (e->op == op && !is_among(found, e)) found.push_back(e);
  for (const Expr& operand : e->operands) collect(operand, op, found);
}

}  // namespace

Expr make(Node node) {
  node.hash = 0;
  node.size = node.depth = 1;
  for (const int part : {static_cast<int>(node.op), static_cast<int>(node.type), node.id})
    mix(node.hash, part);
  mix(node.hash, std::bit_cast<std::uint64_t>(node.value));
  for (const std::int64_t factor : node.factors) mix(node.hash, factor);
  for (const Expr& operand : node.operands) {
    mix(node.hash, operand->hash);
    node.size += operand->size;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  if (node.size > max_size || node.depth > max_depth)
    throw Error("the expression has over {} parts or {} levels", max_size, max_depth);
  if (!Interval{-max_index, max_index}.contains(node.range)) throw Error("a size or index exceeds 2^50");
  return std::make_shared<const Node>(std::move(node));
}

std::int64_t extent_of(std::span<const Expr> axes) {
  Count product = 1;
  for (const Expr& axis : axes) product *= extent_of(axis);
  return product.value();
}

bool same(const Expr& a, const Expr& b) {
  if (a == b) return true;
  return a->hash == b->hash && a->op == b->op && a->type == b->type && a->id == b->id && a->name == b->name &&
         a->combine == b->combine && a->factors == b->factors &&
         std::bit_cast<std::uint64_t>(a->value) == std::bit_cast<std::uint64_t>(b->value) &&
         std::ranges::equal(a->operands, b->operands, same);
}

Exprs find_all(const Expr& root, Op op) {
  Exprs found;
  if (root) collect(root, op, found);
  return found;
}

bool uses(const Expr& root, const Expr& axis) {
  if (root->op == Op::axis) return root->id == axis->id;
  return std::ranges::any_of(root->operands, [&](const Expr& operand) { return uses(operand, axis); });
}

bool uses_any(const Expr& root, const Exprs& axes) {
  return std::ranges::any_of(axes, [&](const Expr& axis) { return uses(root, axis); });
}

bool is_among(const Exprs& list, const Expr& e) {
  return std::ranges::any_of(list, [&](const Expr& item) { return same(item, e); });
}

Spelling spelling_of(Op op) {
  switch (op) {
    case Op::either: return {"or", "||", 1};
    case Op::both: return {"and", "&&", 2};
    case Op::opposite: return {"not ", "!", 3};
    case Op::less: return {"<", "<", 4};
    case Op::less_equal: return {"<=", "<=", 4};
    case Op::equal: return {"==", "==", 4};
    case Op::not_equal: return {"!=", "!=", 4};
    case Op::bit_or: return {"|", "|", 5};
    case Op::bit_xor: return {"^", "^", 6};
    case Op::bit_and: return {"&", "&", 7};
    case Op::shift_left: return {"<<", "shift_left", 8};
    case Op::shift_right: return {">>", "shift_right", 8};
    case Op::add: return {"+", "+", 9};
    case Op::subtract: return {"-", "-", 9};
    case Op::multiply: return {"*", "*", 10};
    case Op::divide: return {"/", "/", 10};
    case Op::floor_divide: return {"//", "/", 10};
    case Op::modulo: return {"%", "%", 10};
    case Op::negate: return {"-", "-", 11};
    case Op::minimum: return {"min", "minimum"};
    case Op::maximum: return {"max", "maximum"};
    case Op::abs: return {"abs", "magnitude"};
    case Op::exp: return {"exp", "exp_of"};
    case Op::log: return {"log", "log_of"};
    case Op::sqrt: return {"sqrt", "sqrt_of"};
    case Op::tanh: return {"tanh", "tanh_of"};
    case Op::erf: return {"erf", "erf_of"};
    case Op::sin: return {"sin", "sin_of"};
    case Op::cos: return {"cos", "cos_of"};
    default: return {};
  }
}

}  // namespace kprof::gen
