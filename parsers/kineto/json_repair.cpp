#include "parsers/kineto/json_repair.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/json_scan.h"
#include "core/text.h"

namespace kprof {
namespace {

bool is_event_key(std::string_view key) {
  constexpr std::array keys{"ph", "cat", "name", "pid", "tid", "ts", "dur", "args", "bp"};
  return std::ranges::find(keys, key) != keys.end();
}

bool starts_with_any(std::string_view text, std::string_view characters) {
  text = trim_front(text);
  return !text.empty() && contains(characters, text.substr(0, 1));
}

/// The length of the valid escape at the front of `text`, or 0. Surrogates are left as text: one alone is
/// invalid.
std::size_t escape_length(std::string_view text) {
  if (text.size() >= 2 && contains(R"("\/bfnrt)", text.substr(1, 1))) return 2;
  if (text.size() < 6 || text[1] != 'u') return 0;
  unsigned code_point = 0;
  const bool is_hex =
      std::from_chars(text.begin() + 2, text.begin() + 6, code_point, 16).ptr == text.begin() + 6;
  return is_hex && (code_point < 0xD800 || code_point > 0xDFFF) ? 6 : 0;
}

/// A quote closes a value only if what follows fits the place, as `, "pid":` does after an event's name.
/// `open` is the brackets around that place.
bool value_can_end_before(std::string_view rest, std::string_view open) {
  if (open.ends_with('[')) return starts_with_any(rest, ",]");
  const bool in_event = open.size() == 1;
  rest = trim_front(rest);
  if (consume_prefix(rest, ",")) {
    const std::string_view key = leading_key(rest);
    return starts_with_any(rest, "}") || (in_event ? is_event_key(key) : !key.empty());
  }
  return consume_prefix(rest, "}") &&
         (trim_front(rest).empty() || starts_with_any(rest, in_event ? ",]" : ",]}"));
}

/// Moves the rest of a string to `out`, escaping what is bare. False if it does not end.
bool copy_string(std::string_view& rest, std::string& out, std::string_view open, bool is_key) {
  constexpr std::string_view hole("\0\0", 2);  // what follows one is another event
  while (!rest.empty() && !rest.starts_with(hole)) {
    const std::size_t escape = rest.starts_with('\\') ? escape_length(rest) : 0;
    const std::string_view piece = rest.substr(0, std::max<std::size_t>(escape, 1));
    rest.remove_prefix(piece.size());
    const auto byte = static_cast<unsigned char>(piece.front());
    const bool closes = piece == "\"" && (is_key || value_can_end_before(rest, open));
    const bool is_bare = piece == "\"" || piece == "\\" || byte < ' ';
    out += is_bare && !closes ? fmt::format("\\u{:04x}", byte) : std::string(piece);
    if (closes) return true;
  }
  return false;
}

}  // namespace

bool starts_event(std::string_view text) {
  return consume_prefix(text, "{") && is_event_key(leading_key(text));
}

std::optional<RepairedEvent> repair_event(std::string_view text) {
  if (!text.starts_with('{')) return std::nullopt;
  std::string_view rest = text.substr(1);
  std::string out = "{";
  std::string open = "{";
  while (!open.empty() && !rest.empty()) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (is_space(c) || (c == ',' && starts_with_any(rest, "}]"))) continue;
    const bool is_key = open.ends_with('{') && !out.ends_with(':');
    out += c;
    if (c == '"' && !copy_string(rest, out, open, is_key)) return std::nullopt;
    if (c == ':' && starts_with_any(rest, ",}")) out += "null";
    if (c == '{' || c == '[') open += c;
    if (c == '}' || c == ']') open.pop_back();
  }
  if (!open.empty() || scan_json_value(out).status != JsonExtent::Status::complete) return std::nullopt;
  return RepairedEvent{valid_utf8(out), text.size() - rest.size()};
}

}  // namespace kprof
