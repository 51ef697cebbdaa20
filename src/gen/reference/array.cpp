#include "gen/reference/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

namespace kprof::gen {
namespace {

void write(auto value, std::byte* bytes) { std::memcpy(bytes, &value, sizeof value); }

constexpr std::uint32_t f16_sign = 0x8000;
constexpr std::uint32_t f16_infinity = 0x7C00;
// An f16's bits, moved to their places in an f32, are its value divided by this.
constexpr float f16_scale = 0x1p112F;

float from_f16(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & ~f16_sign;
  const float value = magnitude < f16_infinity ? std::bit_cast<float>(magnitude << 13) * f16_scale
                                               : std::bit_cast<float>(magnitude << 13 | 0x7F800000);
  return (bits & f16_sign) != 0 ? -value : value;
}

/// For a value that an f16 holds.
std::uint16_t to_f16(float value) {
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(std::abs(value) / f16_scale) >> 13;
  return static_cast<std::uint16_t>((magnitude & ~f16_sign) | (std::signbit(value) ? f16_sign : 0));
}

constexpr int f8_sign = 0x80;
constexpr int f8_nan = 0x7F;

/// The codes beyond the highest value are infinity, if the type has it, and then NaN.
double from_f8(const TypeTraits& type, int bits) {
  const int one = 1 << (type.precision - 1);
  const int exponent = (bits & ~f8_sign) / one;
  const int fraction = bits % one;
  double magnitude = std::ldexp(exponent > 0 ? one + fraction : fraction,
                                std::max(exponent, 1) + type.least_exponent - type.precision);
  if (magnitude > type.highest) magnitude = type.has_infinity && fraction == 0 ? INFINITY : NAN;
  return (bits & f8_sign) != 0 ? -magnitude : magnitude;
}

/// For a value that the type holds. Magnitudes rise with their codes.
std::uint8_t to_f8(const TypeTraits& type, double value) {
  if (std::isnan(value)) return f8_nan;
  const auto codes = std::views::iota(0, f8_nan);
  const int code =
      *std::ranges::partition_point(codes, [&](int each) { return from_f8(type, each) < std::abs(value); });
  return static_cast<std::uint8_t>(code | (std::signbit(value) ? f8_sign : 0));
}

}  // namespace

Array::Array(Type element_type, Shape sizes)
    : type(element_type), shape(std::move(sizes)), bytes((element_count(shape) * size_of(type)).value()) {}

double Array::decode(Type type, const std::byte* element) {
  switch (type) {
    case Type::i8: return read_as<std::int8_t>(element);
    case Type::i32: return read_as<std::int32_t>(element);
    case Type::u8: return read_as<std::uint8_t>(element);
    case Type::u16: return read_as<std::uint16_t>(element);
    case Type::u32: return read_as<std::uint32_t>(element);
    case Type::f8e4m3:
    case Type::f8e5m2: return from_f8(traits_of(type), read_as<std::uint8_t>(element));
    case Type::f16: return from_f16(read_as<std::uint16_t>(element));
    case Type::bf16: return std::bit_cast<float>(std::uint32_t{read_as<std::uint16_t>(element)} << 16);
    default: return read_as<float>(element);
  }
}

void Array::encode(Type type, double value, std::byte* element) {
  const double held = convert(value, type);
  const auto single = static_cast<float>(held);
  switch (type) {
    case Type::i8: return write(static_cast<std::int8_t>(held), element);
    case Type::i32: return write(static_cast<std::int32_t>(held), element);
    case Type::u8: return write(static_cast<std::uint8_t>(held), element);
    case Type::u16: return write(static_cast<std::uint16_t>(held), element);
    case Type::u32: return write(static_cast<std::uint32_t>(held), element);
    case Type::f8e4m3:
    case Type::f8e5m2: return write(to_f8(traits_of(type), held), element);
    case Type::f16: return write(to_f16(single), element);
    case Type::bf16:
      return write(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(single) >> 16), element);
    default: return write(single, element);
  }
}

}  // namespace kprof::gen
