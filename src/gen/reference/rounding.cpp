#include "gen/reference/rounding.h"

#include <algorithm>
#include <cmath>

#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

constexpr double unit = 0x1p-24;  // of f32
constexpr double least_normal = 0x1p-126;
constexpr double function_units = 16;  // all but sqrt are approximations
constexpr double sum_units = 4;        // covers the truncation in tensor cores
constexpr double quotient_units = 8;   // where the divisor is inexact, a reciprocal may be taken
// Tensor cores add 128 products of fp8 at a time, and cut each off 13 bits below the largest.
constexpr double fp8_unit = 0x1p-13, fp8_run = 128;

/// The most that the operands' errors can move `result`.
double passed_on(Op op, double result, Bounded a, Bounded b) {
  if (a.error == 0 && b.error == 0) return 0;
  if (is_comparison(op)) return std::abs(a.value - b.value) <= a.error + b.error ? 1 : 0;
  if (op == Op::sin || op == Op::cos) return std::min(a.error, 2.0);
  const auto at = [op](double x) { return apply(op, Type::f32, x, 0); };
  if (is_real_function(op)) return std::max(result - at(a.value - a.error), at(a.value + a.error) - result);
  switch (op) {
    case Op::add:
    case Op::subtract: return a.error + b.error;
    case Op::multiply: return std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
    case Op::divide:
      return b.error < std::abs(b.value)
                 ? (a.error + std::abs(result) * b.error) / (std::abs(b.value) - b.error)
                 : INFINITY;
    case Op::minimum:
    case Op::maximum:
    case Op::negate:
    case Op::abs: return std::max(a.error, b.error);
    default: return INFINITY;
  }
}

/// Near a type's limit a kernel may reach infinity.
Bounded within(Type type, double value, double error) {
  const bool may_overflow = std::isfinite(value) && std::isinf(convert(std::abs(value) + error, type));
  if (std::isnan(error) || may_overflow) return {value, INFINITY};
  return {value, std::isfinite(value) ? error : 0};
}

}  // namespace

Bounded stored_constant(double value) {
  return within(Type::f32, value, std::isfinite(value) ? std::abs(convert(value, Type::f32) - value) : 0);
}

Bounded stored_as(Type type, Bounded value) {
  const double converted = convert(value.value, type);
  if (value.error == 0 && (type != Type::tf32 || holds_exactly(type, value.value))) return {converted};
  if (is_float(type)) {
    const bool overflows = std::isinf(convert(std::max(0.0, std::abs(value.value) - value.error), type));
    if (overflows) return {converted};
    if (!traits_of(type).has_infinity)
      value.value = std::clamp(value.value, traits_of(type).lowest, traits_of(type).highest);
    return within(type, value.value, value.error + rounding_error(std::abs(value.value) + value.error, type));
  }
  const double low = convert(value.value - value.error, arithmetic_type(type));
  const double high = convert(value.value + value.error, arithmetic_type(type));
  const bool may_wrap = high > low && (low < traits_of(type).lowest || high > traits_of(type).highest);
  return {converted, may_wrap ? INFINITY : high - low};
}

Bounded cast_to(Type type, Type from, Bounded value) {
  if (is_float(from) || !is_integer(type)) return stored_as(type, value);
  const bool may_wrap = value.error > 0 && (value.value - value.error < traits_of(type).lowest ||
                                            value.value + value.error > traits_of(type).highest);
  return {apply_cast(value.value, from, type), may_wrap ? INFINITY : value.error};
}

Bounded staged_as(Type type, Bounded value) {
  Bounded stored = stored_as(type, value);
  if (value.error > 0 && std::isfinite(stored.value))
    stored.error = std::max(stored.error, value.error + rounding_error(1, type) * std::abs(stored.value));
  return stored;
}

Bounded computed(Op op, Type type, Bounded a, Bounded b) {
  const double result = apply(op, type, a.value, b.value);
  const double error = passed_on(op, result, a, b);
  const bool rounds = type == Type::f32 && ((op >= Op::add && op <= Op::divide) || is_real_function(op));
  if (!rounds) return {result, std::isnan(error) ? INFINITY : error};

  const double magnitude = std::abs(result) + error;
  const double least = op == Op::exp ? least_normal / unit : 1;
  if (is_real_function(op) && op != Op::sqrt)
    return within(type, result, error + function_units * unit * std::max(magnitude, least));
  if (error == 0 && holds_exactly(type, result)) return {result};
  const double units = op == Op::divide && b.error > 0 ? quotient_units : 1;
  return within(type, result, error + units * unit * std::max(magnitude, least_normal));
}

void FloatSum::add(Bounded term) {
  sum_ = {sum_.value + term.value, sum_.error + term.error};
  magnitude_ += std::abs(term.value);
  largest_ = std::max(largest_, std::abs(term.value));
  count_ += 1;
  is_whole_ &= term.value == std::trunc(term.value);
}

Bounded FloatSum::total() const {
  const bool may_be_cut = is_of_fp8_ && std::min(magnitude_, fp8_run * largest_) * fp8_unit >= 2;
  if (sum_.error == 0 && is_whole_ && magnitude_ * unit <= 1 && !may_be_cut) return sum_;
  if (!std::isfinite(magnitude_)) return within(Type::f32, sum_.value, sum_.error);
  // Like terms round the same way, so their errors add up instead of cancelling.
  const double units = sum_units * std::sqrt(count_) * magnitude_ + count_ / 2 * std::abs(sum_.value);
  const double cut =
      is_of_fp8_ ? fp8_unit * (sum_units * magnitude_ + fp8_run / 4 * std::abs(sum_.value)) : 0;
  return within(Type::f32, sum_.value, sum_.error + units * unit + cut);
}

}  // namespace kprof::gen
