#include "gen/ir/bounds.h"

#include <bit>

#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

constexpr Interval unbounded{INT64_MIN, INT64_MAX};
constexpr Interval shift_counts{0, 31};

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// For a function that is monotonic in each operand.
Interval at_corners(Interval a, Interval b, const auto& function) {
  const auto [low, high] = std::minmax(
      {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

Interval of_bits(Op op, Interval a, Interval b) {
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0))
    return {0, std::min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
  if (a.low < 0 || b.low < 0) return unbounded;
  return {0, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(a.high, b.high) + 1)) - 1};
}

/// Before it wraps around.
Interval of_binary(Op op, Interval a, Interval b) {
  using Whole = std::int64_t;
  const bool are_small = range_of(Type::i32).contains(hull(a, b));
  switch (op) {
    case Op::add: return at_corners(a, b, std::plus());
    case Op::subtract: return at_corners(a, b, std::minus());
    case Op::multiply: return are_small ? at_corners(a, b, std::multiplies()) : unbounded;
    case Op::floor_divide: return at_corners(a, b, [](Whole x, Whole y) { return floor_divide(x, y); });
    case Op::modulo: return {0, b.high - 1};
    case Op::minimum: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::maximum: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::shift_left:
      return shift_counts.contains(b) ? at_corners(a, b, [](Whole x, Whole y) { return x << y; }) : unbounded;
    case Op::shift_right:
      return shift_counts.contains(b) ? at_corners(a, b, [](Whole x, Whole y) { return x >> y; }) : unbounded;
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return of_bits(op, a, b);
    default: return unbounded;
  }
}

Interval before_wrapping(const Expr& e) {
  const Exprs& operands = e->operands;
  switch (e->op) {
    case Op::constant: return {integer_of(e), integer_of(e)};
    case Op::cast: return is_float(operands[0]->type) ? unbounded : bounds_of(operands[0]);
    case Op::select: return hull(bounds_of(operands[1]), bounds_of(operands[2]));
    case Op::negate: return of_binary(Op::subtract, {0, 0}, bounds_of(operands[0]));
    case Op::lookup: {
      Interval all = bounds_of(operands[1]);
      for (const Expr& item : std::span(operands).subspan(2)) all = hull(all, bounds_of(item));
      return all;
    }
    default:
      return is_binary(e->op) ? of_binary(e->op, bounds_of(operands[0]), bounds_of(operands[1])) : unbounded;
  }
}

}  // namespace

Interval range_of(Type type) {
  return {static_cast<std::int64_t>(traits_of(type).lowest),
          static_cast<std::int64_t>(traits_of(type).highest)};
}

Interval bounds_of(const Expr& e) {
  if (e->type == Type::boolean) return range_of(e->type);
  if (e->type == Type::index && e->op != Op::cast) return e->range;
  const Interval bounds = before_wrapping(e);
  return range_of(e->type).contains(bounds) ? bounds : range_of(e->type);
}

}  // namespace kprof::gen
