#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace kprof {

/// Does an event begin at the front of `text`? That is a brace and one of the keys that events open with.
bool starts_event(std::string_view text);

struct RepairedEvent {
  std::string json;
  std::size_t original_length = 0;
};

/// Mends the faults that Kineto writes, because it formats JSON without escaping it: bare quotes,
/// backslashes, control characters and invalid UTF-8 in strings, and missing values. `text` begins with the
/// event's brace. Nothing if no whole event results.
std::optional<RepairedEvent> repair_event(std::string_view text);

}  // namespace kprof
