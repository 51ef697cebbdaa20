#pragma once

#include <cstdint>

namespace kprof {

/// What a GPU reports about itself. Zero stands for a figure that the trace does not give.
struct DeviceResources {
  std::int64_t multiprocessors = 0;
  std::int64_t clock_hz = 0;
  std::int64_t memory_bytes_per_s = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t warp_size = 0;

  // The limits of one multiprocessor.
  std::int64_t max_threads = 0;
  std::int64_t max_blocks = 0;
  std::int64_t registers = 0;
  std::int64_t shared_bytes = 0;
};

}  // namespace kprof
