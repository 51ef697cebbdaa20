#include "parsers/input/line_reader.h"

#include <algorithm>

#include "core/text.h"
#include "parsers/record_limits.h"

namespace kprof {

bool LineReader::refill() {
  if (rest_.empty()) rest_ = {buffer_.data(), source_.read(buffer_)};
  return !rest_.empty();
}

std::optional<std::string_view> LineReader::next() {
  if (follows_return_ && refill()) consume_prefix(rest_, "\n");
  if (!refill()) return std::nullopt;
  ++number_;
  line_.clear();
  is_terminated_ = false;
  while (!is_terminated_ && refill()) {
    const auto* end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    is_terminated_ = end != rest_.end();
    follows_return_ = is_terminated_ && *end == '\r';
    line_.append(rest_.begin(), end);
    rest_ = {is_terminated_ ? end + 1 : end, rest_.end()};
    if (line_.size() > max_record_bytes)
      throw FileError("line {} is longer than the limit of {} MiB", number_, max_record_bytes >> 20);
  }
  std::string_view line = line_;
  consume_prefix(line, utf8_byte_order_mark);
  return line;
}

}  // namespace kprof
