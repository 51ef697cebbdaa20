// Stands in front of the two functions through which PyTorch's allocators report to its profiler. The proper
// way in is a thread's one slot for a profiler, and to take that would break torch.profiler.
// It is a library of its own, so that nothing stands there without --memory.

#include "record/torch/allocator_tap.h"

#include <dlfcn.h>

#include <atomic>

namespace {

using kprof::record::TorchDevice;

const kprof::record::AllocatorWatcher* the_watcher = nullptr;

/// Python loads libc10.so privately, where RTLD_NEXT does not look.
template <typename Function>
Function* original(std::atomic<Function*>& known, const char* symbol) {
  if (!known) {
    if (void* c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD))
      known = reinterpret_cast<Function*>(dlsym(c10, symbol));
  }
  return known;
}

std::atomic<bool (*)()> original_is_enabled = nullptr;
std::atomic<void (*)(void*, std::int64_t, std::size_t, std::size_t, TorchDevice)> original_report = nullptr;

}  // namespace

void kprof_tap_allocators(const kprof::record::AllocatorWatcher* watcher) { the_watcher = watcher; }

// NOLINTBEGIN(cppcoreguidelines-macro-usage): a label must be a literal
#define KPROF_IS_ENABLED "_ZN3c1022memoryProfilingEnabledEv"
#define KPROF_REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
// NOLINTEND(cppcoreguidelines-macro-usage)

extern "C" {

bool is_memory_profiling_enabled() asm(KPROF_IS_ENABLED);
void report_memory_usage(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                         TorchDevice device) asm(KPROF_REPORT);

bool is_memory_profiling_enabled() {
  if (the_watcher->wants_host_memory()) return true;
  auto* const theirs = original(original_is_enabled, KPROF_IS_ENABLED);
  return theirs && theirs();
}

void report_memory_usage(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                         TorchDevice device) {
  the_watcher->report(address, bytes, allocated, reserved, device);
  if (auto* const theirs = original(original_report, KPROF_REPORT))
    theirs(address, bytes, allocated, reserved, device);
}

}  // extern "C"
