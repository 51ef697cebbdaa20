#include "gen/ir/type.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/dtype.h"

namespace kprof::gen {
namespace {

struct TypeRow {
  std::string_view name;
  int size;
  int precision = 0;     // significant bits
  int max_exponent = 0;  // and the least is 1 - this
};

constexpr auto types = std::to_array<TypeRow>({
    {"bool", 1},
    {"index", 8},
    {"i8", 1},
    {"i32", 4},
    {"f16", 2, 11, 15},
    {"bf16", 2, 8, 127},
    {"tf32", 4, 11, 127},
    {"f32", 4, 24, 127},
});

const TypeRow& row_of(Type type) { return types[static_cast<std::size_t>(type)]; }

/// The gap between neighbouring floats around `value`.
double spacing(double value, const TypeRow& type) {
  return std::ldexp(1, std::max(std::ilogb(value), 1 - type.max_exponent) + 1 - type.precision);
}

double round_to(double value, const TypeRow& type) {
  if (!std::isfinite(value) || value == 0) return value;
  const double step = spacing(value, type);
  const double rounded = std::nearbyint(value / step) * step;
  return std::ilogb(rounded) > type.max_exponent ? std::copysign(INFINITY, value) : rounded;
}

}  // namespace

std::string_view name_of(Type type) { return row_of(type).name; }

int size_of(Type type) { return row_of(type).size; }

std::optional<Type> parse_type(std::string_view name) {
  if (const Dtype dtype = parse_dtype(name); dtype != Dtype::unknown) name = kprof::name_of(dtype);
  const auto* row = std::ranges::find(types, name, &TypeRow::name);
  const auto type = static_cast<Type>(row - types.begin());
  return row != types.end() && type >= Type::i8 ? std::optional(type) : std::nullopt;
}

double convert(double value, Type type) {
  if (type == Type::f32 || type == Type::tf32) return static_cast<float>(value);
  if (is_float(type)) return round_to(value, row_of(type));
  if (type == Type::boolean) return value != 0 ? 1 : 0;
  if (type == Type::index) return value;
  const auto whole =
      static_cast<std::int32_t>(std::isnan(value) ? 0 : std::clamp(value, -0x1p31, 0x1p31 - 1));
  return type == Type::i8 ? static_cast<std::int8_t>(whole) : whole;
}

double rounding_error(double magnitude, Type type) {
  if (!std::isfinite(magnitude)) return 0;
  const double step = spacing(magnitude, row_of(type));
  return type == Type::tf32 ? step : step / 2;  // tensor cores cut the bits off
}

bool holds_exactly(Type type, double value) {
  if (std::isnan(value)) return true;
  return (type == Type::f32 ? static_cast<float>(value) : round_to(value, row_of(type))) == value;
}

}  // namespace kprof::gen
