#include "core/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>

namespace kprof {
namespace {

constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

struct Character {
  std::string_view bytes;
  utf8proc_int32_t code_point;  // negative for a byte that is not UTF-8

  std::size_t width() const { return code_point < 0 ? 1 : utf8proc_charwidth(code_point); }
};

Character take_character(std::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  const Character character{text.substr(0, length > 0 ? length : 1), length > 0 ? code_point : -1};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool steers_terminal(utf8proc_int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string encode_utf8(std::uint32_t code_point) {
  const auto number = static_cast<utf8proc_int32_t>(code_point);
  if (!utf8proc_codepoint_valid(number)) return "\uFFFD";
  std::string bytes(4, '\0');
  bytes.resize(utf8proc_encode_char(number, reinterpret_cast<utf8proc_uint8_t*>(bytes.data())));
  return bytes;
}

std::string valid_utf8(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const Character character = take_character(text);
    result += character.code_point < 0 ? "\uFFFD" : character.bytes;
  }
  return result;
}

std::string printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const auto [bytes, code_point] = take_character(text);
    if (code_point >= 0 && !steers_terminal(code_point)) {
      result += bytes;
    } else if (bytes.size() == 1) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    } else {
      result +=
          code_point > 0xFFFF ? fmt::format("\\U{:08x}", code_point) : fmt::format("\\u{:04x}", code_point);
    }
  }
  return result;
}

std::string spreadsheet_safe(std::string_view text) {
  const std::string safe = printable(text);
  const std::string_view start = trim_front(safe).substr(0, 1);
  return !start.empty() && contains("=+-@", start) ? "'" + safe : safe;
}

std::string csv_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::size_t display_width(std::string_view text) {
  if (is_plain_ascii(text)) return text.size();
  std::size_t width = 0;
  while (!text.empty()) width += take_character(text).width();
  return width;
}

std::string ellipsize(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  if (width == 0) return "";
  std::string result;
  for (std::size_t used = 0;;) {
    const Character character = take_character(text);
    used += character.width();
    if (used >= width) return result + "…";
    result += character.bytes;
  }
}

}  // namespace kprof
