#include "tests/gen/ptx/lexer.h"

#include <algorithm>
#include <cctype>

#include "core/error.h"
#include "core/text.h"

namespace kprof::ptx {
namespace {

std::size_t length_through(std::string_view text, std::string_view end) {
  const std::size_t at = text.find(end, 1);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with('"')) return length_through(text, "\"");
  std::size_t length = 0;
  while (length < text.size()) {
    if (text.substr(length).starts_with("::")) {
      length += 2;
    } else if (std::isalnum(text[length]) != 0 || contains("_$%.", text.substr(length, 1))) {
      ++length;
    } else {
      return std::max<std::size_t>(length, 1);
    }
  }
  return length;
}

}  // namespace

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = is_space(rest_.front()) ? 1 : 0;
    if (rest_.starts_with("//")) length = length_through(rest_, "\n");
    if (rest_.starts_with("/*")) length = length_through(rest_, "*/");
    if (length == 0) return;
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
  }
}

std::string_view Lexer::take() {
  if (token_.empty()) throw Error("the text ends too soon");
  skip_blanks();
  const std::string_view taken = std::exchange(token_, rest_.substr(0, token_length(rest_)));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) throw Error("expected '{}', not '{}'", token, token_);
}

bool Lexer::is_at_number() const { return token_ == "-" || (!token_.empty() && is_digit(token_.front())); }

Bits Lexer::number() {
  if (accept("-")) return -number();
  const std::string_view token = take();
  std::string_view digits = token;
  const bool is_hexadecimal =
      consume_prefix(digits, "0x") || consume_prefix(digits, "0f") || consume_prefix(digits, "0d");
  const bool is_octal = !is_hexadecimal && digits.size() > 1 && is_digit(digits[1]) && digits[0] == '0';
  consume_suffix(digits, "U");
  Bits value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hexadecimal ? 16 : 10);
  if (is_octal || error != std::errc() || end != digits.end()) throw Error("unknown number '{}'", token);
  return value;
}

}  // namespace kprof::ptx
