#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "parsers/input/byte_source.h"

namespace kprof {

/// Cuts text into lines at LF, CRLF or CR. Throws FileError for a line past `max_record_bytes`.
class LineReader {
 public:
  explicit LineReader(ByteSource& source) : source_(source) {}

  /// Without its end or a byte order mark. Valid until the next call.
  std::optional<std::string_view> next();

  // Of the last line.
  std::int64_t number() const { return number_; }
  bool is_terminated() const { return is_terminated_; }

 private:
  bool refill();

  ByteSource& source_;
  std::string buffer_ = std::string(64 << 10, '\0');
  std::string_view rest_;
  std::string line_;
  std::int64_t number_ = 0;
  bool is_terminated_ = true;
  bool follows_return_ = false;
};

}  // namespace kprof
