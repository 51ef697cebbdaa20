#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "core/text.h"

// Tools that re-save JSON may write 7 as 7.0 or 7e0.

namespace kprof {

inline std::optional<std::int64_t> whole_number(double real) {
  if (std::abs(real) < 0x1p53 && std::trunc(real) == real) return static_cast<std::int64_t>(real);
  return std::nullopt;
}

template <typename Integer = std::int64_t>
std::optional<Integer> parse_whole_number(std::string_view text) {
  consume_suffix(text, ".0");
  if (const auto integer = parse_number<Integer>(text)) return integer;
  const auto whole = whole_number(parse_number<double>(text).value_or(NAN));
  if (whole && std::in_range<Integer>(*whole)) return static_cast<Integer>(*whole);
  return std::nullopt;
}

}  // namespace kprof
