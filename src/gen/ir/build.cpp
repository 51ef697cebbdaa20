#include "gen/ir/build.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/count.h"
#include "core/error.h"
#include "gen/ir/bounds.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

void expect_condition(const Expr& e) {
  if (e->type != Type::boolean) throw Error("a condition is needed here, such as x != 0, and not a number");
}

void expect_number(const Expr& e) {
  if (e->type == Type::boolean) throw Error("a number is needed here; i32(...) makes one of a condition");
}

/// A whole number that is written out takes the type of the other operand.
Type common_type(const Expr& a, const Expr& b) {
  if (is_float(a->type) || is_float(b->type)) return Type::f32;
  const Type wide = a->type == Type::u32 || b->type == Type::u32 ? Type::u32 : Type::i32;
  const auto is_exact = [&](const Expr& e) {
    return e->type == Type::index && !(is_constant(e) && range_of(wide).contains(e->range));
  };
  if (is_exact(a) || is_exact(b)) return Type::index;
  return a->type == b->type ? arithmetic_type(a->type) : wide;
}

Expr widened(const Expr& e, Type type) { return arithmetic_type(e->type) == type ? e : cast(e, type); }

Expr logical(Op op, const Expr& a, const Expr& b) {
  expect_condition(a);
  expect_condition(b);
  const double decisive = op == Op::either ? 1 : 0;
  if (is_constant(a)) return a->value == decisive ? a : b;
  if (is_constant(b)) return b->value == decisive ? b : a;
  return make({.op = op, .type = Type::boolean, .operands = {a, b}});
}

Expr product_of_indices(const Expr& a, const Expr& b) {
  if (is_constant(a)) return Linear().add(Linear(b), integer_of(a)).expr();
  if (is_constant(b)) return product_of_indices(b, a);
  const auto [low, high] =
      std::minmax({Count(a->range.low) * b->range.low, Count(a->range.low) * b->range.high,
                   Count(a->range.high) * b->range.low, Count(a->range.high) * b->range.high});
  return make({.op = Op::multiply, .operands = {a, b}, .range = {low.value(), high.value()}});
}

Expr on_indices(Op op, const Expr& a, const Expr& b) {
  Linear difference = Linear(a).add(Linear(b), -1);
  const Interval gap = difference.range();
  switch (op) {
    case Op::add: return Linear(a).add(Linear(b)).expr();
    case Op::subtract: return difference.expr();
    case Op::multiply: return product_of_indices(a, b);
    case Op::floor_divide: return floor_divide(a, integer_of(b));
    case Op::modulo: return modulo(a, integer_of(b));
    case Op::less: return at_most_zero(difference.add(Linear(1)));
    case Op::less_equal: return at_most_zero(difference);
    case Op::minimum:
    case Op::maximum: {
      if (gap.high <= 0 || gap.low >= 0) return (gap.high <= 0) == (op == Op::minimum) ? a : b;
      const auto pick = [&](auto x, auto y) { return (x < y) == (op == Op::minimum) ? x : y; };
      const Interval range{pick(a->range.low, b->range.low), pick(a->range.high, b->range.high)};
      return make({.op = op, .operands = {a, b}, .range = range});
    }
    default:
      if (difference.terms.empty() || !gap.contains({0, 0}))
        return constant(gap.contains({0, 0}) == (op == Op::equal) ? 1 : 0, Type::boolean);
      return make({.op = op, .type = Type::boolean, .operands = {a, b}});
  }
}

std::int64_t apply_to_bits(Op op, std::int64_t a, std::int64_t b) {
  const bool shifts_all_out = b < 0 || b > 31;
  switch (op) {
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return shifts_all_out ? 0 : a << b;
    default: return a >> (shifts_all_out ? 32 : b);
  }
}

/// Null unless it can be done exactly. A mask or a fixed shift becomes a division, which lowering can follow.
Expr on_bits_of_indices(Op op, const Expr& a, const Expr& b) {
  constexpr Interval exact_counts{0, 50};
  if (op == Op::bit_and && is_constant(a) && !is_constant(b)) return on_bits_of_indices(op, b, a);
  if (!is_constant(b)) return nullptr;
  const std::int64_t number = integer_of(b);
  if (op == Op::shift_left || op == Op::shift_right) {
    if (!exact_counts.contains(b->range)) throw Error("an index cannot be shifted by {}", number);
    return on_indices(op == Op::shift_left ? Op::multiply : Op::floor_divide, a,
                      index_constant(std::int64_t{1} << number));
  }
  if (is_constant(a)) return index_constant(apply_to_bits(op, integer_of(a), number));
  const bool is_mask = op == Op::bit_and && number >= 0 && std::has_single_bit<std::uint64_t>(number + 1);
  return is_mask ? modulo(a, number + 1) : nullptr;
}

Expr on_bits(Op op, const Expr& left, const Expr& right) {
  if (is_float(left->type) || is_float(right->type))
    throw Error("{} takes whole numbers", spelling_of(op).in_language);
  if (left->type == Type::index && right->type == Type::index) {
    if (Expr exact = on_bits_of_indices(op, left, right)) return exact;
  }
  const bool is_shift = op == Op::shift_left || op == Op::shift_right;
  const Type type =
      left->type == Type::u32 || (!is_shift && right->type == Type::u32) ? Type::u32 : Type::i32;
  const Expr a = widened(left, type);
  const Expr b = widened(right, type);
  if (is_constant(a) && is_constant(b)) return constant(apply(op, type, a->value, b->value), type);
  return is_shift && is_constant(b, 0) ? a : make({.op = op, .type = type, .operands = {a, b}});
}

double apply_to_integers(Op op, Type type, std::int64_t a, std::int64_t b) {
  const auto wrapped = [type](std::int64_t whole) { return static_cast<double>(wrap_to(type, whole)); };
  switch (op) {
    case Op::add: return wrapped(a + b);
    case Op::subtract: return wrapped(a - b);
    case Op::multiply: return wrapped(wrap_to(Type::i32, a) * wrap_to(Type::i32, b));
    case Op::negate: return wrapped(-a);
    case Op::abs: return wrapped(std::abs(a));
    default:
      return is_on_bits(op) ? wrapped(apply_to_bits(op, a, b))
                            : apply(op, Type::index, static_cast<double>(a), static_cast<double>(b));
  }
}

}  // namespace

Expr constant(double value, Type type) {
  if (type == Type::index) return index_constant(static_cast<std::int64_t>(value));
  return make({.type = type, .value = value});
}

Expr axis(std::string name, int id, std::int64_t extent) {
  if (extent == 1) return index_constant(0);
  return make({.op = Op::axis, .id = id, .range = {0, extent - 1}, .name = std::move(name)});
}

Expr load(int tensor, Type type, Exprs indices) {
  return make({.op = Op::load, .type = type, .operands = std::move(indices), .id = tensor});
}

Expr checked(const Expr& index, std::int64_t extent, int guard) {
  return make({.op = Op::checked, .operands = {index}, .id = guard, .range = {0, extent - 1}});
}

Expr cast(const Expr& value, Type type) {
  if (value->type == type) return value;
  if (is_constant(value)) return constant(apply_cast(value->value, value->type, type), type);
  Node node{.op = Op::cast, .type = type, .operands = {value}};
  if (type == Type::index) node.range = value->op == Op::bit_and ? bounds_of(value) : range_of(value->type);
  return make(std::move(node));
}

Expr unary(Op op, const Expr& operand) {
  (op == Op::opposite ? expect_condition : expect_number)(operand);
  const Type type = is_real_function(op) ? Type::f32 : arithmetic_type(operand->type);
  if (type == Type::index) {
    const Expr negated = on_indices(Op::subtract, index_constant(0), operand);
    return op == Op::negate ? negated : on_indices(Op::maximum, operand, negated);
  }
  if (is_constant(operand)) return constant(apply(op, type, operand->value, 0), type);
  return make({.op = op, .type = type, .operands = {widened(operand, type)}});
}

Expr binary(Op op, const Expr& left, const Expr& right) {
  if (op == Op::both || op == Op::either) return logical(op, left, right);
  expect_number(left);
  expect_number(right);
  if (is_on_bits(op)) return on_bits(op, left, right);
  const Type type = op == Op::divide ? Type::f32 : common_type(left, right);
  if (op == Op::floor_divide || op == Op::modulo) {
    if (type == Type::f32) throw Error("// and % take whole numbers");
    if (!is_constant(right) || right->value <= 0) throw Error("// and % divide by a positive constant only");
  }
  const Expr a = widened(left, type);
  const Expr b = widened(right, type);
  if (type == Type::index) return on_indices(op, a, b);

  const Type result = is_comparison(op) ? Type::boolean : type;
  if (is_constant(a) && is_constant(b)) return constant(apply(op, type, a->value, b->value), result);
  if (op == Op::multiply && (is_constant(a, 1) || is_constant(b, 1))) return is_constant(a) ? b : a;
  if (op == Op::add && (is_constant(a, 0) || is_constant(b, 0))) return is_constant(a) ? b : a;
  return make({.op = op, .type = result, .operands = {a, b}});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  expect_condition(condition);
  Type type = if_true->type;
  if (type != if_false->type) {
    expect_number(if_true);
    expect_number(if_false);
    // Padding with 0 leaves an f16 an f16.
    const auto adapts = [](const Expr& e, Type to) {
      return is_constant(e) && is_element(to) && (is_float(to) || !is_float(e->type)) &&
             convert(e->value, to) == e->value;
    };
    if (adapts(if_true, if_false->type)) {
      type = if_false->type;
    } else if (!adapts(if_false, type)) {
      type = common_type(if_true, if_false);
    }
  }
  const Expr a = cast(if_true, type);
  const Expr b = cast(if_false, type);
  if (is_constant(condition)) return condition->value != 0 ? a : b;
  const Interval range{std::min(a->range.low, b->range.low), std::max(a->range.high, b->range.high)};
  return make({.op = Op::select, .type = type, .operands = {condition, a, b}, .range = range});
}

Expr lookup(const Expr& index, Exprs items) {
  if (is_constant(index)) return items[integer_of(index)];
  const bool has_floats = std::ranges::any_of(items, [](const Expr& item) { return is_float(item->type); });
  for (Expr& item : items) item = cast(item, has_floats ? Type::f32 : Type::i32);
  items.insert(items.begin(), index);
  return make({.op = Op::lookup, .type = items.back()->type, .operands = items});
}

Expr accumulator(Type type, int number) { return make({.op = Op::accumulator, .type = type, .id = number}); }

Expr held(std::string name, Type type, bool has_lanes) {
  return make({.op = Op::held, .type = type, .value = has_lanes ? 1.0 : 0, .name = std::move(name)});
}

Expr reduce(Op combine, const Expr& term, Exprs axes) {
  (combine == Op::either ? expect_condition : expect_number)(term);
  Expr value = term->type == Type::index ? cast(term, Type::i32) : term;
  const Type type = arithmetic_type(value->type);
  std::erase_if(axes, [](const Expr& e) { return is_constant(e); });
  if (axes.empty()) return value;
  if (extent_of(axes) == 0) return identity_of(combine, type);
  axes.insert(axes.begin(), value);
  return make({.op = Op::reduce, .type = type, .operands = std::move(axes), .combine = combine});
}

Expr identity_of(Op combine, Type type) {
  if (combine == Op::add || combine == Op::either) return constant(0, type);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return constant(convert(combine == Op::minimum ? infinity : -infinity, type), type);
}

double apply(Op op, Type type, double a, double b) {
  if (is_integer(type))
    return apply_to_integers(op, type, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
  const auto truth = [](bool holds) { return holds ? 1.0 : 0.0; };
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::floor_divide: return std::floor(a / b);
    case Op::modulo: return a - std::floor(a / b) * b;
    case Op::minimum: return a < b || std::isnan(a) ? a : b;
    case Op::maximum: return a > b || std::isnan(a) ? a : b;
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::equal: return truth(a == b);
    case Op::not_equal: return truth(a != b);
    case Op::both: return truth(a != 0 && b != 0);
    case Op::either: return truth(a != 0 || b != 0);
    case Op::opposite: return truth(a == 0);
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    default: throw std::logic_error("an op that is no arithmetic was applied");
  }
}

double apply_cast(double value, Type from, Type to) {
  const bool wraps = !is_float(from) && is_integer(to);
  return wraps ? static_cast<double>(wrap_to(to, static_cast<std::int64_t>(value))) : convert(value, to);
}

Expr with_operands(const Node& node, Exprs operands) {
  switch (node.op) {
    case Op::affine: {
      Linear sum(static_cast<std::int64_t>(node.value));
      for (std::size_t i = 0; i < operands.size(); ++i) sum.add(Linear(operands[i]), node.factors[i]);
      return sum.expr();
    }
    case Op::load: return load(node.id, node.type, std::move(operands));
    case Op::checked: return checked(operands[0], node.range.high + 1, node.id);
    case Op::reduce: return reduce(node.combine, operands[0], {operands.begin() + 1, operands.end()});
    case Op::select: return select(operands[0], operands[1], operands[2]);
    case Op::lookup: return lookup(operands[0], {operands.begin() + 1, operands.end()});
    case Op::cast: return cast(operands[0], node.type);
    default:
      return operands.size() == 1 ? unary(node.op, operands[0]) : binary(node.op, operands[0], operands[1]);
  }
}

Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& replace) {
  std::unordered_map<const Node*, Expr> done;
  const std::function<Expr(const Expr&)> visit = [&](const Expr& e) {
    if (const auto found = done.find(e.get()); found != done.end()) return found->second;
    Expr result = replace(e);
    if (!result) {
      Exprs operands = transformed(e->operands, visit);
      if (operands == e->operands) return done[e.get()] = e;
      result = with_operands(*e, std::move(operands));
    }
    return done[e.get()] = result;
  };
  return visit(root);
}

Expr replaced(const Expr& root, const Expr& from, const Expr& to) {
  return rewrite(root, [&](const Expr& e) { return same(e, from) ? to : nullptr; });
}

Expr substitute(const Expr& root, const Substitution& values) {
  return rewrite(root, [&](const Expr& e) {
    const auto found = e->op == Op::axis ? values.find(e->id) : values.end();
    return found == values.end() ? nullptr : found->second;
  });
}

}  // namespace kprof::gen
