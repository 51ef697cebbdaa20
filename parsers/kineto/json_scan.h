#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kprof {

struct JsonExtent {
  enum class Status : std::uint8_t { complete, incomplete, malformed };

  Status status = Status::incomplete;
  /// Of the value if it is complete. Otherwise the place of the last comma between the members of the value,
  /// or of an object directly inside it: cut there and add `open_objects` braces, and it is whole.
  std::size_t length = 0;
  std::size_t open_objects = 0;
};

/// Finds the end of the JSON value at the front of `text`. It checks the structure, but not what strings and
/// numbers hold. Throws FileError past the limit of nesting.
JsonExtent scan_json_value(std::string_view text);

/// The key at the front of `text` if that begins like `"key":`, after any white space. Otherwise empty.
std::string_view leading_key(std::string_view text);

}  // namespace kprof
