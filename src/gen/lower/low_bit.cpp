#include "gen/lower/low_bit.h"

#include <cmath>
#include <numeric>

#include "gen/ir/bounds.h"
#include "gen/ir/factors.h"
#include "gen/ir/linear.h"
#include "gen/lower/axes.h"
#include "gen/lower/steps.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t least_group = 16;
constexpr std::int64_t most_group = 128;    // where nothing changes along the depth, or only seldom
constexpr std::size_t simple_decoding = 8;  // nodes

/// Over how many aligned steps of `k` it stays the same. 0 if it does not use `k`.
std::int64_t grain_of(const Expr& e, const Expr& k) {
  if (same(e, k)) return 1;
  if (e->op == Op::floor_divide && e->type == Type::index && stride_along(e->operands[0], k) == 1)
    return std::gcd(integer_of(e->operands[1]), Linear(e->operands[0]).common_divisor(k));
  std::int64_t grain = 0;
  for (const Expr& operand : e->operands) grain = std::gcd(grain, grain_of(operand, k));
  return grain;
}

/// 0 if there are more than 8.
int bits_for(Interval bounds) {
  for (const int bits : {2, 4, 8}) {
    if (bounds.high - bounds.low < 1 << bits) return bits;
  }
  return 0;
}

/// Outer ones come first.
void collect_codes(const Expr& e, const Expr& k, Exprs& codes) {
  if (!uses(e, k)) return;
  if (is_integer(e->type) && has_op(e, Op::load) && bits_for(bounds_of(e)) > 0) codes.push_back(e);
  for (const Expr& operand : e->operands) collect_codes(operand, k, codes);
}

/// The narrowest integer through which all fine changes along the depth pass.
Expr find_code(const Expr& value, const Expr& k) {
  Exprs codes;
  collect_codes(value, k, codes);
  std::erase_if(codes, [&](const Expr& code) {
    return grain_of(code, k) % least_group == 0 ||
           grain_of(replaced(value, code, LowBit::held_code()), k) % least_group != 0;
  });
  if (codes.empty())
    throw Obstacle("they are no code of up to 8 bits with scales for groups of a multiple of {}",
                   least_group);
  return std::ranges::min(codes, {}, [](const Expr& code) { return bits_for(bounds_of(code)); });
}

Expr with_selects_inside(const Expr& value) {
  return rewrite(value, [](const Expr& e) -> Expr {
    if (e->op != Op::select) return nullptr;
    return select_inside(e->operands[0], with_selects_inside(e->operands[1]),
                         with_selects_inside(e->operands[2]));
  });
}

/// Sets the code, and returns `value` in terms of the held one.
Expr take_code(LowBit& weights, const Expr& value) {
  const Expr found = find_code(value, weights.k);
  const Interval bounds = bounds_of(found);
  weights.bits = bits_for(bounds);
  const std::int64_t half = (std::int64_t{1} << weights.bits) / 2;
  weights.is_signed = bounds.low < 0 && Interval{-half, half - 1}.contains(bounds);
  const Expr offset =
      index_constant(weights.is_signed || Interval{0, 2 * half - 1}.contains(bounds) ? 0 : bounds.low);
  weights.code = is_constant(offset, 0) ? found : binary(Op::subtract, found, offset);
  return replaced(value, found,
                  cast(binary(Op::add, LowBit::held_code(), offset), arithmetic_type(found->type)));
}

bool has_code(const Expr& e) { return has_op(e, Op::held); }

void take_level(LowBit& weights) {
  Exprs levels;
  const Expr weight = rewrite(weights.weight, [&](const Expr& e) -> Expr {
    if (!has_code(e) || has_op(e, Op::axis)) return nullptr;
    if (!is_among(levels, e)) levels.push_back(e);
    return is_float(e->type) ? cast(LowBit::held_level(), Type::f32) : e;
  });
  const Expr& level = levels.at(0);
  const bool is_simple =
      level->size <= simple_decoding && !has_op(level, Op::load) && !has_op(level, Op::lookup);
  if (levels.size() > 1 || weights.bits > 4 || !is_float(level->type) || is_simple) return;
  const Interval bounds = bounds_of(weights.code);
  const Expr inside =
      binary(Op::minimum, binary(Op::maximum, LowBit::held_code(), index_constant(bounds.low)),
             index_constant(bounds.high));
  weights.level = replaced(level, LowBit::held_code(), inside);
  weights.weight = weight;
}

void take_group_values(LowBit& weights) {
  weights.weight = rewrite(weights.weight, [&](const Expr& e) -> Expr {
    if (has_code(e) || is_constant(e)) return nullptr;
    if (!is_element(e->type))
      throw Obstacle("their decoding has a condition or an index that is not part of the code");
    Exprs& values = weights.group_values;
    if (!is_among(values, e)) values.push_back(e);
    return weights.held_group_value(std::ranges::find_if(values, [&](const Expr& x) { return same(x, e); }) -
                                    values.begin());
  });
}

/// For sums, differences and casts.
bool adds_to_code(const Expr& e) {
  if (same(e, LowBit::held_code())) return true;
  const auto with_code = filtered(
      e->operands, [](const Expr& x) { return is_among(find_all(x, Op::held), LowBit::held_code()); });
  return with_code.size() == 1 && (e->op != Op::subtract || with_code[0] == e->operands[0]) &&
         adds_to_code(with_code[0]);
}

/// Those that a type holds without a gap.
Interval whole_numbers_of(Type type) {
  const std::int64_t most = std::int64_t{1} << traits_of(type).precision;
  return is_float(type) ? Interval{-most, most} : range_of(type);
}

/// Covers it if it is a whole number, whatever its type.
std::optional<Interval> whole_bounds(const Expr& e, const LowBit& weights) {
  if (same(e, LowBit::held_code())) return bounds_of(weights.code);
  for (std::size_t i = 0; i < weights.group_values.size(); ++i) {
    if (same(e, weights.held_group_value(i))) return whole_bounds(weights.group_values[i], weights);
  }
  if (is_constant(e) && e->value == std::trunc(e->value) && std::abs(e->value) < INT32_MAX)
    return Interval{integer_of(e), integer_of(e)};
  if (is_integer(e->type) && !has_code(e)) return bounds_of(e);
  if (e->op != Op::add && e->op != Op::subtract && e->op != Op::cast) return std::nullopt;
  const auto a = whole_bounds(e->operands.front(), weights);
  const auto b = whole_bounds(e->operands.back(), weights);
  if (!a || !b) return std::nullopt;
  Interval bounds = *a;
  if (e->op == Op::add) bounds = {a->low + b->low, a->high + b->high};
  if (e->op == Op::subtract) bounds = {a->low - b->high, a->high - b->low};
  return whole_numbers_of(e->type).contains(bounds) ? std::optional(bounds) : std::nullopt;
}

bool is_offset_code(const LowBit& weights) {
  constexpr Interval small{-(1 << 16), 1 << 16};
  const auto bounds = whole_bounds(weights.weight, weights);
  return bounds && small.contains(*bounds) && adds_to_code(weights.weight);
}

bool is_of_integers(const Nest& nest) {
  return nest.pattern == Pattern::contraction && is_float(nest.term->type) && is_float(nest.b.value->type) &&
         std::ranges::any_of(find_all(nest.b.value, Op::load), [&](const Expr& read) {
           return is_integer(read->type) && uses_any(read, nest.b.rows) && uses_any(read, nest.b.depth);
         });
}

/// Throws Obstacle.
LowBit take_apart(Lowered& lowered, const Nest& nest) {
  Operand b = nest.b;
  for (Exprs* group : {&b.rows, &b.depth}) flatten_axes(lowered, *group, {&b.value}, extent_of(*group));
  LowBit weights{.batch = b.batch, .column = b.rows[0], .k = b.depth[0]};
  const Expr value = take_code(weights, with_selects_inside(b.value));
  if (!lowered.is_constant(weights.code) || has_op(value, Op::checked) || lowered.varies(b.batch))
    throw Obstacle("their codes are not @constant, or are found by an index from data");

  const std::int64_t grain = grain_of(value, weights.k);
  weights.group = grain > 0 && grain <= most_group ? grain : std::gcd(grain, most_group);
  Factors factors = factors_of(value);
  weights.scale = product_of(take_factors(factors, [](const Expr& factor) { return !has_code(factor); }));
  weights.weight = product_of(factors);
  take_level(weights);
  take_group_values(weights);
  weights.is_offset_code = is_offset_code(weights);
  return weights;
}

Expr at(const LowBit& weights, const Expr& value, const Expr& column, const Expr& k) {
  const auto clamped = [](const Expr& index, const Expr& axis) {
    return binary(Op::minimum, index, index_constant(extent_of(axis) - 1));
  };
  return substitute(
      value, {{weights.column->id, clamped(column, weights.column)}, {weights.k->id, clamped(k, weights.k)}});
}

}  // namespace

Expr LowBit::held_code() { return held("codes", Type::i32, true); }
Expr LowBit::held_level() { return held("levels", Type::f32, true); }

Expr LowBit::held_group_value(std::size_t number) const {
  return held(fmt::format("groups.value{}", number), group_values[number]->type, true);
}

bool LowBit::is_exact_in(Type type) const {
  const Expr& value = same(weight, held_level()) ? level : weight;
  if (value->type == type) return true;
  if (value->op == Op::lookup) {
    return std::all_of(value->operands.begin() + 1, value->operands.end(),
                       [&](const Expr& item) { return holds_exactly(type, item->value); });
  }
  const auto bounds = whole_bounds(value, *this);
  return bounds && whole_numbers_of(type).contains(*bounds);
}

void find_low_bit(Lowered& lowered, Nest& nest) try {
  if (!is_of_integers(nest)) return;
  lowered.notes.push_back(fmt::format(
      "The weights of {} are codes of {} bits, which are reordered once and decoded in registers.", nest.name,
      nest.low_bit.emplace(take_apart(lowered, nest)).bits));
} catch (const Obstacle& obstacle) {
  lowered.notes.push_back(
      fmt::format("The weights of {} are not decoded in registers, since {}.", nest.name, obstacle.what()));
}

Expr packed_codes(const LowBit& weights, const Expr& column, const Exprs& depths) {
  Expr word = constant(0, Type::i32);
  std::int64_t shift = 0;
  for (const Expr& k : depths) {
    const Expr code = cast(at(weights, weights.code, column, k), Type::i32);
    const Expr bits = binary(Op::bit_and, code, index_constant((1 << weights.bits) - 1));
    word = binary(Op::add, word, binary(Op::shift_left, bits, index_constant(shift)));
    shift += weights.bits;
  }
  return word;
}

Expr of_group(const LowBit& weights, const Expr& value, const Expr& column, const Expr& group) {
  return at(weights, value, column, binary(Op::multiply, group, index_constant(weights.group)));
}

}  // namespace kprof::gen
