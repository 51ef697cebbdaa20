#include "core/json_scan.h"

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

using Status = JsonExtent::Status;

/// Each step returns `complete` when it has consumed its part.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  JsonExtent scan() {
    extent_.status = value(0, 0);
    if (extent_.status == Status::complete) return {Status::complete, position_, 0, values_};
    return extent_;
  }

 private:
  bool has_token() {
    while (position_ < text_.size() && is_space(text_[position_])) ++position_;
    return position_ < text_.size();
  }

  bool consume(char token) {
    if (text_[position_] != token) return false;
    ++position_;
    return true;
  }

  Status expect(char token) {
    if (!has_token()) return Status::incomplete;
    return consume(token) ? Status::complete : Status::malformed;
  }

  Status value(std::size_t depth, std::size_t objects) {
    ++values_;
    if (!has_token()) return Status::incomplete;
    if (consume('{')) return items('}', depth + 1, objects + 1);
    if (consume('[')) return items(']', depth + 1, objects);
    return consume('"') ? rest_of_string() : word();
  }

  Status items(char closer, std::size_t depth, std::size_t objects) {
    if (depth > max_json_nesting)
      throw FileError("its JSON nests deeper than the limit of {}", max_json_nesting);
    if (!has_token()) return Status::incomplete;
    if (consume(closer)) return Status::complete;
    while (true) {
      Status status = closer == '}' ? key() : Status::complete;
      if (status == Status::complete) status = value(depth, objects);
      if (status != Status::complete) return status;
      if (!has_token()) return Status::incomplete;
      if (text_[position_] == ',' && depth == objects && depth <= 2) extent_ = {{}, position_, depth};
      if (consume(closer)) return Status::complete;
      if (!consume(',')) return Status::malformed;
    }
  }

  Status key() {
    Status status = expect('"');
    if (status == Status::complete) status = rest_of_string();
    return status == Status::complete ? expect(':') : status;
  }

  Status rest_of_string() {
    for (; position_ < text_.size(); ++position_) {
      if (consume('"')) return Status::complete;
      if (text_[position_] == '\0')
        return Status::malformed;  // a hole in the file, which can be of any length
      if (text_[position_] == '\\') ++position_;
    }
    return Status::incomplete;
  }

  Status word() {
    const std::size_t start = position_;
    for (; position_ < text_.size(); ++position_) {
      const char c = text_[position_];
      const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
      if (!is_letter && !is_digit(c) && c != '-' && c != '+' && c != '.') {
        return position_ > start ? Status::complete : Status::malformed;
      }
    }
    return Status::incomplete;
  }

  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t values_ = 0;
  JsonExtent extent_;
};

}  // namespace

JsonExtent scan_json_value(std::string_view text) { return Scanner(text).scan(); }

bool is_json_within_limits(std::string_view text) try {
  const JsonExtent extent = scan_json_value(text);
  return extent.status == Status::complete && extent.values <= max_json_values;
} catch (const FileError&) {
  return false;
}

void check_json_nesting(std::string_view text) {
  consume_prefix(text, utf8_byte_order_mark);
  scan_json_value(text);
}

bool starts_like_json(std::string_view text) {
  consume_prefix(text, utf8_byte_order_mark);
  text = trim_front(text);
  return consume_prefix(text, "[") ? contains("{[]", trim_front(text).substr(0, 1)) : text.starts_with('{');
}

std::string_view leading_key(std::string_view text) {
  constexpr std::size_t longest_key = 256;
  text = trim_front(text);
  if (!consume_prefix(text, "\"")) return {};
  const std::size_t length = text.substr(0, longest_key).find('"');
  if (length == std::string_view::npos || !trim_front(text.substr(length + 1)).starts_with(':')) return {};
  return text.substr(0, length);
}

}  // namespace kprof
