#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kprof::gen {

/// The type of a value. Tensors hold those from `i8` on. Arithmetic is done in `i32` or `f32`, or exactly on
/// an `index`. A `tf32` is an `f32` of whose fraction a kernel may ignore the last 13 bits.
enum class Type : std::uint8_t { boolean, index, i8, i32, f16, bf16, tf32, f32 };

inline constexpr std::string_view element_type_names = "f32, tf32, f16, bf16, i8, i32";

constexpr bool is_float(Type type) { return type >= Type::f16; }

/// The type that a value is widened to for arithmetic.
constexpr Type arithmetic_type(Type type) {
  if (type < Type::i8) return type;
  return is_float(type) ? Type::f32 : Type::i32;
}

std::string_view name_of(Type type);
int size_of(Type type);

/// An element type, by any of its usual names: "f16", "half", "torch.float16".
std::optional<Type> parse_type(std::string_view name);

/// What a cast gives. Floats round to the nearest, ties to even. For an integer type a fraction is cut off,
/// NaN is 0, and the value saturates at the limits of `i32`; then `i8` keeps the low byte.
double convert(double value, Type type);

/// The low 32 bits, as integer arithmetic leaves them.
constexpr std::int64_t wrap_to_i32(std::int64_t value) { return static_cast<std::int32_t>(value); }

/// The most by which storing a float of this magnitude as `type` can change it.
double rounding_error(double magnitude, Type type);

/// Whether a float type holds `value` with no bit to spare for rounding or, in `tf32`, for ignoring.
bool holds_exactly(Type type, double value);

}  // namespace kprof::gen
