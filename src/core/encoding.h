#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace kprof {

/// "UTF-16LE" or the like, for text that begins as Windows saves "Unicode". Null for anything else.
const char* wide_encoding_of(std::string_view first_bytes);

/// Turns wide text into UTF-8, a piece at a time. Faults throw FileError, without the file's name.
class Utf8Converter {
 public:
  explicit Utf8Converter(const char* encoding);
  ~Utf8Converter();
  Utf8Converter(const Utf8Converter&) = delete;
  Utf8Converter& operator=(const Utf8Converter&) = delete;

  /// A piece may end inside a character. What is no character becomes a byte that is not UTF-8.
  std::string convert(std::string_view piece);

 private:
  iconv_t state_;
  std::string pending_;
};

}  // namespace kprof
