#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kprof {

enum class CollectiveKind : std::uint8_t {
  unknown,
  all_reduce,
  reduce_scatter,
  all_gather,
  all_to_all,
  broadcast,
  reduce,
  gather,
  scatter,
  send_recv,
};

/// Empty for `unknown`.
constexpr std::string_view name_of(CollectiveKind kind) {
  return std::array{
      "",          "all_reduce", "reduce_scatter", "all_gather", "all_to_all",
      "broadcast", "reduce",     "gather",         "scatter",    "send_recv"}[static_cast<std::size_t>(kind)];
}

}  // namespace kprof
