#pragma once

#include <optional>
#include <string_view>

#include "tests/gen/ptx/module.h"

namespace kprof::ptx {

constexpr Bits low_bits(Bits value, Bits count) {
  return count < 64 ? value & ((Bits{1} << count) - 1) : value;
}

enum class Rounding : std::uint8_t { nearest_even, toward_zero, down, up };

struct Type {
  enum class Kind : std::uint8_t { bits, unsigned_integer, signed_integer, floating };
  std::string_view name;
  Kind kind = Kind::bits;
  int width = 0;  ///< Of one element, in bits.
  int exponent_bits = 0;
  int fraction_bits = 0;  ///< Any bits below these are ignored.
  int count = 1;          ///< 2 for a pair in one register.

  bool is_float() const { return kind == Kind::floating; }
  bool is_signed() const { return kind == Kind::signed_integer; }
  int bytes() const { return width * count / 8; }

  /// The bits that belong to this type, extended to 64 as its sign asks.
  Bits fit(Bits bits) const {
    const int spare = 64 - width * count;
    return is_signed() ? static_cast<std::int64_t>(bits << spare) >> spare : bits << spare >> spare;
  }

  /// The value of the lowest element.
  double decode(Bits value) const;
  /// One element of a float type. What is too large for a type without infinity saturates.
  Bits encode(double value, Rounding rounding = Rounding::nearest_even) const;
};

std::optional<Type> find_type(std::string_view name);
/// Throws Error if there is none.
Type type_named(std::string_view name);

double round_to_integer(double value, Rounding rounding);

}  // namespace kprof::ptx
