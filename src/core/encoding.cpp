#include "core/encoding.h"

#include <cerrno>
#include <cstdint>

#include "core/error.h"

namespace kprof {

const char* wide_encoding_of(std::string_view first_bytes) {
  // Without a byte order mark, the zeros of the first two characters tell.
  std::string zeros;
  for (const char byte : first_bytes.substr(0, 4)) zeros += byte == 0 ? '0' : 'x';
  if (first_bytes.starts_with("\xFF\xFE")) return zeros == "xx00" ? "UTF-32LE" : "UTF-16LE";
  if (first_bytes.starts_with("\xFE\xFF") || zeros == "0x0x") return "UTF-16BE";
  return zeros == "x0x0" ? "UTF-16LE" : nullptr;
}

Utf8Converter::Utf8Converter(const char* encoding) : state_(iconv_open("UTF-8", encoding)) {
  if (reinterpret_cast<std::intptr_t>(state_) == -1)
    throw FileError("it is {} text, which this system cannot convert; save it as UTF-8", encoding);
}

Utf8Converter::~Utf8Converter() { iconv_close(state_); }

std::string Utf8Converter::convert(std::string_view piece) {
  pending_ += piece;
  std::string text(2 * pending_.size(), '\0');
  char* in = pending_.data();
  char* out = text.data();
  std::size_t unread = pending_.size();
  std::size_t room = text.size();
  while (iconv(state_, &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ) {
    in += 2;
    unread -= 2;
    *out++ = '\xFF';
    --room;
  }
  pending_.erase(0, pending_.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace kprof
