#pragma once

#include <chrono>
#include <thread>

namespace kprof::record {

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
