#include "core/encoding.h"

#include <cerrno>
#include <cstdint>

#include "core/error.h"

namespace kprof {

const char* declared_encoding(std::string_view head) {
  using namespace std::string_view_literals;
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ? "UTF-16" : nullptr;
}

Utf8Converter::Utf8Converter(const char* encoding) : state_(iconv_open("UTF-8", encoding)) {
  if (reinterpret_cast<std::intptr_t>(state_) == -1)
    throw FileError("it is {} text, which this system cannot convert; save it as UTF-8", encoding);
}

std::string Utf8Converter::convert(std::string_view piece) {
  pending_ += piece;
  std::string text(2 * pending_.size(), '\0');
  char* in = pending_.data();
  char* out = text.data();
  std::size_t unread = pending_.size();
  std::size_t room = text.size();
  if (iconv(state_, &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ)
    throw FileError("it is not in the encoding that its byte order mark declares; save it as UTF-8");
  pending_.erase(0, pending_.size() - unread);
  text.resize(text.size() - room);
  return text;
}

}  // namespace kprof
