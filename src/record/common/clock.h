#pragma once

#include <chrono>
#include <cstdint>

namespace kprof::record {

using Nanoseconds = std::int64_t;

/// Unix time, except that it never jumps when the system's clock is set.
inline Nanoseconds now() {
  using std::chrono::steady_clock, std::chrono::system_clock;
  static const auto offset = system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(steady_clock::now().time_since_epoch() + offset).count();
}

}  // namespace kprof::record
