#pragma once

#include <cstddef>
#include <string_view>

#include "core/error.h"

// Parsed JSON takes many times the memory of its text, so what is parsed whole is measured first.

namespace kprof {

inline constexpr std::size_t max_json_nesting = 1000;
/// In an argument list, a marker or one field of a trace's metadata.
inline constexpr std::size_t max_json_values = 2'000'000;

inline FileError json_too_deep() {
  return FileError{"its JSON nests deeper than the limit of {}", max_json_nesting};
}

struct JsonSize {
  std::size_t nesting = 0;
  std::size_t values = 0;

  bool is_within_limits() const { return nesting <= max_json_nesting && values <= max_json_values; }
};

/// Counts brackets and commas outside strings. The text need not be valid.
JsonSize measure_json(std::string_view text);

/// Throws FileError past the limit.
inline void check_json_nesting(std::string_view text) {
  if (measure_json(text).nesting > max_json_nesting) throw json_too_deep();
}

}  // namespace kprof
