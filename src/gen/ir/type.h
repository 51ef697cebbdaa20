#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kprof::gen {

/// The type of a value. A `tf32` is an `f32` of whose fraction a kernel may ignore the last 13 bits.
enum class Type : std::uint8_t {
  boolean,
  index,
  f32,
  tf32,
  f16,
  bf16,
  f8e4m3,
  f8e5m2,
  i8,
  i32,
  u8,
  u16,
  u32,
};

struct TypeTraits {
  std::string_view name;
  std::string_view in_cpp;  ///< As the runtime calls it.
  int size;
  Type arithmetic;  ///< What it is widened to. Only an `index` is computed exactly.
  double lowest;    ///< Finite, as is `highest`.
  double highest;
  int precision = 0;  ///< A float's significant bits.
  int least_exponent = 0;
  bool has_infinity = true;
};

/// In the order of Type.
inline constexpr auto type_traits = std::to_array<TypeTraits>({
    {"bool", "bool", 1, Type::boolean, 0, 1},
    {"index", "Index", 8, Type::index, -0x1p50, 0x1p50},
    {"f32", "float", 4, Type::f32, -0x1.fffffep127, 0x1.fffffep127, 24, -126},
    {"tf32", "float", 4, Type::f32, -0x1.ffcp127, 0x1.ffcp127, 11, -126},
    {"f16", "f16", 2, Type::f32, -65504, 65504, 11, -14},
    {"bf16", "bf16", 2, Type::f32, -0x1.fep127, 0x1.fep127, 8, -126},
    {"f8e4m3", "f8e4m3", 1, Type::f32, -448, 448, 4, -6, false},
    {"f8e5m2", "f8e5m2", 1, Type::f32, -57344, 57344, 3, -14},
    {"i8", "i8", 1, Type::i32, INT8_MIN, INT8_MAX},
    {"i32", "int", 4, Type::i32, INT32_MIN, INT32_MAX},
    {"u8", "u8", 1, Type::i32, 0, UINT8_MAX},
    {"u16", "u16", 2, Type::i32, 0, UINT16_MAX},
    {"u32", "u32", 4, Type::u32, 0, UINT32_MAX},
});

constexpr const TypeTraits& traits_of(Type type) { return type_traits[static_cast<std::size_t>(type)]; }
constexpr std::string_view name_of(Type type) { return traits_of(type).name; }
constexpr int size_of(Type type) { return traits_of(type).size; }
constexpr Type arithmetic_type(Type type) { return traits_of(type).arithmetic; }

/// Whether tensors can hold it.
constexpr bool is_element(Type type) { return type != Type::boolean && type != Type::index; }
constexpr bool is_float(Type type) { return arithmetic_type(type) == Type::f32; }
constexpr bool is_fp8(Type type) { return is_float(type) && size_of(type) == 1; }
constexpr bool is_integer(Type type) { return is_element(type) && !is_float(type); }
/// Whether it is smaller in memory than in arithmetic.
constexpr bool is_narrow(Type type) { return size_of(type) < size_of(arithmetic_type(type)); }

/// An element type, by any of its usual names: "f16", "half", "torch.float16".
std::optional<Type> parse_type(std::string_view name);

/// "f32, tf32, ..."
std::string element_type_names();

/// What a cast of a float gives. Floats round to the nearest, ties to even, and one without infinity
/// saturates. For an integer type a fraction is cut off, NaN is 0, and the value saturates at the limits of
/// the arithmetic type; a narrow type then keeps the low bits.
double convert(double value, Type type);

/// What a cast of a whole number to an integer type gives, and what its arithmetic leaves: the low bits.
constexpr std::int64_t wrap_to(Type type, std::int64_t value) {
  const auto lowest = static_cast<std::int64_t>(traits_of(type).lowest);
  const std::uint64_t mask = (std::uint64_t{1} << 8 * size_of(type)) - 1;
  return lowest + static_cast<std::int64_t>((static_cast<std::uint64_t>(value) - lowest) & mask);
}

/// The most by which storing a float of this magnitude as `type` can change it.
double rounding_error(double magnitude, Type type);

/// Whether a float type holds `value` with no bit to spare for rounding or, in `tf32`, for ignoring.
bool holds_exactly(Type type, double value);

}  // namespace kprof::gen
