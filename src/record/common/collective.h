#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>

namespace kprof::record {

/// One rank's call of a collective, or a send or receive. The view `collectives` says what the fields mean.
struct Collective {
  std::int64_t bytes = 0;
  std::string group;  ///< A JSON string, or empty.
  std::optional<std::int64_t> group_size;
  std::optional<std::int64_t> group_rank;
  std::optional<std::int64_t> peer;

  std::string json() const {
    const auto number = [](std::optional<std::int64_t> value) {
      return value ? std::to_string(*value) : "null";
    };
    return fmt::format(R"({{"bytes":{},"group":{},"group_size":{},"group_rank":{},"peer":{}}})", bytes,
                       group.empty() ? "null" : group, number(group_size), number(group_rank), number(peer));
  }
};

}  // namespace kprof::record
