#pragma once

#include <cstddef>
#include <cstdint>

namespace kprof::record {

/// As c10::Device is laid out.
struct TorchDevice {
  std::int8_t type;  ///< 0 for the host.
  std::int8_t index;
};

/// What libkprof.so does for allocator-tap.so.
struct AllocatorWatcher {
  /// Is the host's allocator to report? Those of GPUs always do.
  bool (*wants_host_memory)();
  void (*report)(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                 TorchDevice device);
};

}  // namespace kprof::record

extern "C" void kprof_tap_allocators(const kprof::record::AllocatorWatcher* watcher);
