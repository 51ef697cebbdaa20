#include "gen/ir/type.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/dtype.h"
#include "core/lists.h"

namespace kprof::gen {
namespace {

constexpr auto element_types = std::span(type_traits).subspan(static_cast<std::size_t>(Type::f32));

/// The gap between neighbouring floats around `value`.
double spacing(double value, const TypeTraits& type) {
  return std::ldexp(1, std::max(std::ilogb(value), type.least_exponent) + 1 - type.precision);
}

double round_to(double value, const TypeTraits& type) {
  if (std::isnan(value) || value == 0) return value;
  const double step = spacing(value, type);
  const double rounded = std::isinf(value) ? value : std::nearbyint(value / step) * step;
  if (std::abs(rounded) <= type.highest) return rounded;
  return std::copysign(type.has_infinity ? INFINITY : type.highest, value);
}

}  // namespace

std::optional<Type> parse_type(std::string_view name) {
  if (const Dtype dtype = parse_dtype(name); dtype != Dtype::unknown) name = kprof::name_of(dtype);
  const auto* row = std::ranges::find(type_traits, name, &TypeTraits::name);
  const auto type = static_cast<Type>(row - type_traits.begin());
  return row != type_traits.end() && is_element(type) ? std::optional(type) : std::nullopt;
}

std::string element_type_names() {
  return fmt::to_string(fmt::join(transformed(element_types, &TypeTraits::name), ", "));
}

double convert(double value, Type type) {
  if (type == Type::f32 || type == Type::tf32) return static_cast<float>(value);
  if (is_float(type)) return round_to(value, traits_of(type));
  if (type == Type::boolean) return value != 0 ? 1 : 0;
  if (type == Type::index) return value;
  const TypeTraits& wide = traits_of(arithmetic_type(type));
  const double inside = std::isnan(value) ? 0 : std::clamp(value, wide.lowest, wide.highest);
  return static_cast<double>(wrap_to(type, static_cast<std::int64_t>(inside)));
}

double rounding_error(double magnitude, Type type) {
  if (!std::isfinite(magnitude)) return 0;
  const double step = spacing(magnitude, traits_of(type));
  return type == Type::tf32 ? step : step / 2;  // tensor cores cut the bits off
}

bool holds_exactly(Type type, double value) {
  if (std::isnan(value)) return true;
  return (type == Type::f32 ? static_cast<float>(value) : round_to(value, traits_of(type))) == value;
}

}  // namespace kprof::gen
