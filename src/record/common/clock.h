#pragma once

#include <chrono>
#include <cstdint>
#include <thread>

namespace kprof::record {

using Nanoseconds = std::int64_t;

inline const std::chrono::nanoseconds steady_clock_epoch =
    std::chrono::system_clock::now().time_since_epoch() - std::chrono::steady_clock::now().time_since_epoch();

/// Unix time, except that it never jumps when the system's clock is set.
inline Nanoseconds now() {
  return (std::chrono::steady_clock::now().time_since_epoch() + steady_clock_epoch).count();
}

/// Polls until `condition` holds or `patience` runs out, and says whether it held. It is tried at least once.
template <typename Condition>
bool wait_for(std::chrono::milliseconds patience, std::chrono::milliseconds period, Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(period);
  }
  return true;
}

}  // namespace kprof::record
