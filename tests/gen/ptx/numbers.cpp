#include "tests/gen/ptx/numbers.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/error.h"

namespace kprof::ptx {
namespace {

using enum Type::Kind;

constexpr auto types = std::to_array<Type>({
    {"pred", bits, 1},
    {"b8", bits, 8},
    {"b16", bits, 16},
    {"b32", bits, 32},
    {"b64", bits, 64},
    {"u8", unsigned_integer, 8},
    {"u16", unsigned_integer, 16},
    {"u32", unsigned_integer, 32},
    {"u64", unsigned_integer, 64},
    {"s8", signed_integer, 8},
    {"s16", signed_integer, 16},
    {"s32", signed_integer, 32},
    {"s64", signed_integer, 64},
    {"e4m3", floating, 8, 4, 3},
    {"e5m2", floating, 8, 5, 2},
    {"f16", floating, 16, 5, 10},
    {"f16x2", floating, 16, 5, 10, 2},
    {"bf16", floating, 16, 8, 7},
    {"bf16x2", floating, 16, 8, 7, 2},
    {"tf32", floating, 32, 8, 10},
    {"f32", floating, 32, 8, 23},
    {"f64", floating, 64, 11, 52},
});

/// A float's codes without their sign and ignored bits, which count up with its magnitude.
struct Codes {
  explicit Codes(const Type& type)
      : ignored_bits(type.width - 1 - type.exponent_bits - type.fraction_bits),
        least_exponent(2 - (1 << (type.exponent_bits - 1))),
        nan(low_bits(~Bits{0}, type.exponent_bits + type.fraction_bits)),
        overflow(type.exponent_bits == 4 ? nan : nan >> type.fraction_bits << type.fraction_bits) {}

  int ignored_bits;
  int least_exponent;
  Bits nan;
  Bits overflow;  ///< The first that is not finite: infinity, except in e4m3.
};

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  for (const Type& type : types) {
    if (type.name == name) return type;
  }
  return std::nullopt;
}

Type type_named(std::string_view name) {
  if (const std::optional<Type> type = find_type(name)) return *type;
  throw Error("unknown type '{}'", name);
}

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

double Type::decode(Bits value) const {
  if (is_signed()) return static_cast<double>(static_cast<std::int64_t>(fit(value)));
  if (!is_float()) return static_cast<double>(fit(value));
  if (width == 64) return std::bit_cast<double>(value);
  if (fraction_bits == 23) return std::bit_cast<float>(static_cast<std::uint32_t>(value));

  const Codes codes(*this);
  const double sign = (value >> (width - 1) & 1) != 0 ? -1 : 1;
  const Bits code = low_bits(value, width - 1) >> codes.ignored_bits;
  if (code == codes.nan || code > codes.overflow) return NAN;
  if (code == codes.overflow) return sign * HUGE_VAL;
  const Bits binade = std::max<Bits>(code >> fraction_bits, 1) - 1;
  const auto significand = static_cast<double>(code - (binade << fraction_bits));
  return sign * std::ldexp(significand, codes.least_exponent + static_cast<int>(binade) - fraction_bits);
}

Bits Type::encode(double value, Rounding rounding) const {
  if (width == 64) return std::bit_cast<Bits>(value);
  if (std::isnan(value)) return low_bits(~Bits{0}, width - 1);
  if (fraction_bits == 23 && rounding == Rounding::nearest_even)
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));

  const Codes codes(*this);
  Bits code = codes.overflow;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), codes.least_exponent);
    const double significand = round_to_integer(std::ldexp(value, fraction_bits - exponent), rounding);
    code = (static_cast<Bits>(exponent - codes.least_exponent) << fraction_bits) +
           static_cast<Bits>(std::abs(significand));
  }
  const bool rounds_inward =
      rounding == Rounding::toward_zero || rounding == (value < 0 ? Rounding::up : Rounding::down);
  const bool saturates = codes.overflow == codes.nan || (rounds_inward && std::isfinite(value));
  code = std::min(code, codes.overflow - (saturates ? 1 : 0));
  return code << codes.ignored_bits | Bits{std::signbit(value)} << (width - 1);
}

}  // namespace kprof::ptx
