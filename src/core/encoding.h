#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace kprof {

/// "UTF-16" or "UTF-32" if `head` starts with that byte order mark. Otherwise null: the text is UTF-8.
const char* declared_encoding(std::string_view head);

/// Turns text into UTF-8, a piece at a time. Faults throw FileError, without the file's name.
class Utf8Converter {
 public:
  explicit Utf8Converter(const char* encoding);
  ~Utf8Converter() { iconv_close(state_); }
  Utf8Converter(const Utf8Converter&) = delete;
  Utf8Converter& operator=(const Utf8Converter&) = delete;

  /// A piece may end inside a character. The rest of it is expected in the next.
  std::string convert(std::string_view piece);

 private:
  iconv_t state_;
  std::string pending_;
};

}  // namespace kprof
