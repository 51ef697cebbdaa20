#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// What the JSON libraries cannot do: find where a value ends in text that is cut or damaged, and measure one
// before it is parsed, which takes many times the memory of its text.

namespace kprof {

inline constexpr std::size_t max_json_nesting = 1000;
/// In an argument list, a marker or one field of a trace's metadata.
inline constexpr std::size_t max_json_values = 2'000'000;

struct JsonExtent {
  enum class Status : std::uint8_t { complete, incomplete, malformed };

  Status status = Status::incomplete;
  /// Of the value if it is complete. Otherwise the place of the last comma between the members of the value,
  /// or of an object directly inside it: cut there and add `open_objects` braces, and it is whole.
  std::size_t length = 0;
  std::size_t open_objects = 0;
  std::size_t values = 0;  ///< At any depth, if the value is complete.
};

/// Finds the end of the JSON value at the front of `text`. It checks the structure, but not what strings and
/// numbers hold. Throws FileError past the limit of nesting.
JsonExtent scan_json_value(std::string_view text);

/// Does `text` start with a whole object or array that is within both limits?
bool is_json_within_limits(std::string_view text);

/// Throws FileError past the limit of nesting.
void check_json_nesting(std::string_view text);

/// Does a file begin with an object or an array? Logs begin with a bracket too: "[rank0]".
bool starts_like_json(std::string_view text);

/// The key at the front of `text` if that begins like `"key":`, after any white space. Otherwise empty.
std::string_view leading_key(std::string_view text);

}  // namespace kprof
