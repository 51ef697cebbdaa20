#include "gen/reference/array.h"

#include <bit>
#include <cmath>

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

}  // namespace

Array::Array(Type element_type, Shape sizes)
    : type(element_type), shape(std::move(sizes)), bytes((element_count(shape) * size_of(type)).value()) {}

double Array::decode(Type type, const std::byte* element) {
  switch (type) {
    case Type::i8: return read_as<std::int8_t>(element);
    case Type::i32: return read_as<std::int32_t>(element);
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
    case Type::f16: return write(to_f16(single), element);
    case Type::bf16:
      return write(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(single) >> 16), element);
    default: return write(single, element);
  }
}

}  // namespace kprof::gen
