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

class Repairer {
 public:
  explicit Repairer(std::string_view text) : rest_(text) {}

  /// Copies up to the brace that closes the event, and says whether there is one.
  bool copy_event() {
    char previous = 0;
    while (!rest_.empty()) {
      const char c = take();
      if (is_space(c) || (c == ',' && starts_with_any(rest_, "}]"))) continue;
      out_ += c;
      if (c == '"' && !copy_string(open_.ends_with('{') && previous != ':')) return false;
      if (c == ':' && starts_with_any(rest_, ",}")) out_ += "null";
      if (c == '{' || c == '[') open_ += c;
      if (c == '}' || c == ']') open_.pop_back();
      if (open_.empty()) return true;
      previous = c;
    }
    return false;
  }

  const std::string& out() const { return out_; }
  std::size_t unread() const { return rest_.size(); }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool copy_string(bool is_key) {
    while (!rest_.empty()) {
      if (rest_.starts_with(std::string_view("\0\0", 2)))
        return false;  // a hole: what follows is another event
      if (const std::size_t length = rest_.starts_with('\\') ? escape_length(rest_) : 0) {
        out_ += rest_.substr(0, length);
        rest_.remove_prefix(length);
        continue;
      }
      const char c = take();
      if (c == '"' && (is_key || value_can_end_here())) {
        out_ += c;
        return true;
      }
      const auto byte = static_cast<unsigned char>(c);
      if (c == '"' || c == '\\' || byte < ' ') {
        out_ += fmt::format("\\u{:04x}", byte);
      } else {
        out_ += c;
      }
    }
    return false;
  }

  /// A quote closes a value only if what follows fits the place, as `, "pid":` does after an event's name.
  bool value_can_end_here() const {
    if (open_.ends_with('[')) return starts_with_any(rest_, ",]");
    const bool in_event = open_.size() == 1;
    std::string_view next = trim_front(rest_);
    if (consume_prefix(next, ",")) {
      return starts_with_any(next, "}") ||
             (in_event ? is_event_key(leading_key(next)) : !leading_key(next).empty());
    }
    return consume_prefix(next, "}") &&
           (trim_front(next).empty() || starts_with_any(next, in_event ? ",]" : ",]}"));
  }

  std::string_view rest_;
  std::string out_;
  std::string open_;  // the brackets around the present place
};

}  // namespace

bool starts_event(std::string_view text) {
  return consume_prefix(text, "{") && is_event_key(leading_key(text));
}

std::optional<RepairedEvent> repair_event(std::string_view text) {
  Repairer repairer(text);
  if (!text.starts_with('{') || !repairer.copy_event()) return std::nullopt;
  if (scan_json_value(repairer.out()).status != JsonExtent::Status::complete) return std::nullopt;
  return RepairedEvent{valid_utf8(repairer.out()), text.size() - repairer.unread()};
}

}  // namespace kprof
