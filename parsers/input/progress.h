#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace kprof {

struct AmountRead {
  std::uint64_t done = 0;
  std::optional<std::uint64_t> total;
  std::string_view unit;  ///< "bytes", "rows" or "files".
};

/// Called often while a file is read: from any thread, but from one at a time. It may be empty.
using ReadProgress = std::function<void(const AmountRead&)>;

}  // namespace kprof
