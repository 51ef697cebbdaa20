#include "parsers/input/json_stream.h"

#include <algorithm>
#include <cstring>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/input/input_stream.h"
#include "parsers/record_limits.h"
#include "parsers/whole_number.h"

namespace kprof {

void JsonStream::document(const std::function<void()>& visit) {
  try {
    refill();
    consume_prefix(rest_, utf8_byte_order_mark);
    visit_or_skip(visit);
    if (has_token()) diagnostics_.note(Anomaly::trailing_text, fmt::format("at byte {}", position()));
    if (!source_.fault().empty()) diagnostics_.note(Anomaly::damaged_compression, source_.fault());
  } catch (const Broken& broken) {
    if (broken.anomaly == Anomaly::cut_short)
      diagnostics_.note(Anomaly::cut_short, source_.fault());
    else
      diagnostics_.note(broken.anomaly, fmt::format("nothing after byte {} was read", position()));
  }
}

void JsonStream::members(const std::function<void(std::string_view)>& visit) {
  if (peek() != '{') return skip();
  std::string key;
  const std::function<void()> visit_member = [&] { visit(key); };
  sequence('{', '}', [&] {
    if (peek() != '"') throw Broken(Anomaly::damaged_text);
    const std::string_view quoted = take_value().json;
    key = quoted.substr(1, quoted.size() - 2);
    expect(':');
    visit_or_skip(visit_member);
  });
}

void JsonStream::items(const std::function<void()>& visit) {
  if (peek() != '[') return skip();
  sequence('[', ']', [&] { visit_or_skip(visit); });
}

void JsonStream::values(const std::function<void(JsonValue)>& visit) {
  items([&] {
    if (const std::optional<JsonValue> item = value()) visit(*item);
  });
}

std::optional<JsonValue> JsonStream::value() {
  const auto [json, count] = take_value();
  const auto place = [&, size = json.size()] { return fmt::format("at byte {}", position() - size); };
  JsonValue parsed;
  simdjson::error_code error = simdjson::CAPACITY;
  if (count <= max_json_values) error = parser_.parse(json.data(), json.size(), false).get(parsed);
  if (error == simdjson::UTF8_ERROR) {
    error = parser_.parse(simdjson::padded_string(valid_utf8(json))).get(parsed);
    if (error == simdjson::SUCCESS) diagnostics_.note(Anomaly::repaired_event, place());
  }
  if (error == simdjson::SUCCESS) return parsed;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  diagnostics_.note(Anomaly::damaged_text, place());
  return std::nullopt;
}

/// Reads as much again as is unread, so that a long value is scanned only a few times. False at the end.
bool JsonStream::refill() {
  constexpr std::size_t least_read = 256 << 10;
  const std::size_t kept = rest_.size();
  const std::size_t wanted = std::max(least_read, kept);
  if (kept > 0) std::memmove(buffer_.data(), rest_.data(), kept);
  buffer_.resize(std::max(buffer_.size(), kept + wanted + simdjson::SIMDJSON_PADDING));
  const std::size_t count = read_fully(source_, {buffer_.data() + kept, wanted});
  bytes_read_ += count;
  rest_ = {buffer_.data(), kept + count};
  return count > 0;
}

bool JsonStream::has_token() {
  for (rest_ = trim_front(rest_); rest_.empty(); rest_ = trim_front(rest_)) {
    if (!refill()) return false;
  }
  return true;
}

char JsonStream::peek() {
  if (!has_token()) throw Broken(Anomaly::cut_short);
  return rest_.front();
}

bool JsonStream::consume(char token) {
  if (peek() != token) return false;
  rest_.remove_prefix(1);
  return true;
}

void JsonStream::expect(char token) {
  if (!consume(token)) throw Broken(Anomaly::damaged_text);
}

JsonStream::Text JsonStream::take_value() {
  peek();
  while (true) {
    const JsonExtent extent = scan_json_value(rest_.substr(0, max_record_bytes));
    if (extent.status == JsonExtent::Status::malformed) throw Broken(Anomaly::damaged_text);
    if (extent.status == JsonExtent::Status::complete) {
      const std::string_view json = rest_.substr(0, extent.length);
      rest_.remove_prefix(extent.length);
      return {json, extent.values};
    }
    if (rest_.size() >= max_record_bytes) throw record_too_long(position());
    if (!refill()) throw Broken(Anomaly::cut_short);
  }
}

void JsonStream::visit_or_skip(const std::function<void()>& visit) {
  peek();
  const std::size_t start = position();
  visit();
  if (position() == start) skip();
}

void JsonStream::sequence(char opener, char closer, const std::function<void()>& visit) {
  expect(opener);
  if (++depth_ > max_json_nesting)
    throw FileError("its JSON nests deeper than the limit of {}", max_json_nesting);
  if (peek() != closer) {
    visit();
    while (consume(',')) visit();
  }
  expect(closer);
  --depth_;
}

void JsonStream::skip() {
  if (peek() == '{')
    members([](std::string_view) {});
  else if (peek() == '[')
    items([] {});
  else
    take_value();
}

std::optional<std::int64_t> json_integer(simdjson::simdjson_result<JsonValue> value) {
  if (std::int64_t integer = 0; value.get(integer) == simdjson::SUCCESS) return integer;
  if (double real = 0; value.get(real) == simdjson::SUCCESS) return whole_number(real);
  return parse_whole_number(json_string(value));
}

std::string_view json_string(simdjson::simdjson_result<JsonValue> value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

}  // namespace kprof
