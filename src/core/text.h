#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kprof {

inline constexpr std::string_view utf8_byte_order_mark = "\xEF\xBB\xBF";

constexpr bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Removes `prefix` from the front of `text` if it is there, and says whether it was.
constexpr bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

constexpr bool consume_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

constexpr std::string_view trim_front(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return text;
}

constexpr std::string_view trim_back(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

constexpr std::string_view trim(std::string_view text) { return trim_front(trim_back(text)); }

/// The whole of `text` as a number, or nothing.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

/// The non-empty parts between separators.
std::vector<std::string_view> split(std::string_view text, char separator);

/// These two fold ASCII letters only.
std::string to_lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// U+FFFD for a number that is no character.
std::string encode_utf8(std::uint32_t code_point);

/// `text` with each byte that is not UTF-8 replaced by U+FFFD.
std::string valid_utf8(std::string_view text);

/// `text` with whatever could steer a terminal (controls, direction overrides, broken UTF-8) spelled out,
/// as in "\x1b".
std::string printable(std::string_view text);

/// `printable(text)`, with an apostrophe in front if a spreadsheet would run it as a formula.
std::string spreadsheet_safe(std::string_view text);

/// `text` in double quotes, with those inside it doubled.
std::string csv_quoted(std::string_view text);

/// The terminal columns that `text` takes.
std::size_t display_width(std::string_view text);

/// `text` cut to `width` columns, ending in an ellipsis if anything was cut.
std::string ellipsize(std::string_view text, std::size_t width);

}  // namespace kprof
