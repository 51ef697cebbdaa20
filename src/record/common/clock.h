#pragma once

#include <chrono>
#include <cstdint>
#include <thread>

namespace kprof::record {

using Nanoseconds = std::int64_t;

/// Unix time, except that it never jumps when the system's clock is set.
inline Nanoseconds now() {
  using std::chrono::steady_clock, std::chrono::system_clock;
  static const auto offset = system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(steady_clock::now().time_since_epoch() + offset).count();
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
