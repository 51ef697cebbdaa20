#pragma once

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/diagnostics.h"
#include "parsers/input/byte_source.h"

namespace kprof {

using JsonValue = simdjson::dom::element;

/// Walks a JSON document of any size, and holds only the value that it is asked for.
///
///     JsonStream json(source, diagnostics);
///     json.document([&] {
///       json.members([&](std::string_view key) {
///         if (key == "events") json.values([&](JsonValue event) { add(event); });
///       });
///     });
///
/// A visitor takes the value at hand with one call, or leaves it to be skipped. Each call throws FileError
/// past the limits of nesting and of a record's length.
class JsonStream {
 public:
  JsonStream(ByteSource& source, Diagnostics& diagnostics) : source_(source), diagnostics_(diagnostics) {}

  /// Visits the outermost value. Where the text ends early or its structure is broken, this unwinds the
  /// visitors, notes `cut_short` or `damaged_text`, and returns. It also notes the source's own fault.
  void document(const std::function<void()>& visit);

  /// These three skip a value of another kind. Keys keep their escapes.
  void members(const std::function<void(std::string_view key)>& visit);
  void items(const std::function<void()>& visit);
  /// Visits `value()` of each item that has one.
  void values(const std::function<void(JsonValue)>& visit);

  /// Valid until the next one. Nothing, with `damaged_text`, if it does not parse or has too many values.
  std::optional<JsonValue> value();

 private:
  struct Broken : std::exception {
    explicit Broken(Anomaly how) : anomaly(how) {}
    Anomaly anomaly;
  };
  struct Text {
    std::string_view json;
    std::size_t values;
  };

  bool refill();
  bool has_token();
  char peek();
  bool consume(char token);
  void expect(char token);
  Text take_value();
  void visit_or_skip(const std::function<void()>& visit);
  void sequence(char opener, char closer, const std::function<void()>& visit);
  void skip();
  std::size_t position() const { return bytes_read_ - rest_.size(); }

  ByteSource& source_;
  Diagnostics& diagnostics_;
  std::string buffer_;
  std::string_view rest_;  // the unread end of the text in `buffer_`
  std::size_t bytes_read_ = 0;
  std::size_t depth_ = 0;
  simdjson::dom::parser parser_;
};

/// A whole number, also where a tool that saved the file again wrote 7.0 or "7". Nothing for a missing
/// member, as in `json_integer(event["size"])`.
std::optional<std::int64_t> json_integer(simdjson::simdjson_result<JsonValue> value);

/// Empty for anything but a string.
std::string_view json_string(simdjson::simdjson_result<JsonValue> value);

}  // namespace kprof
