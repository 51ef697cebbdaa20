#include "record/torch/allocations.h"

#include <pthread.h>

#include <array>
#include <utility>

#include "os/libraries.h"
#include "record/common/file_names.h"
#include "record/torch/allocator_tap.h"

namespace kprof::record {
namespace {

std::atomic<bool> has_heard = false;
bool may_track_host = true;

// The host's allocator asks, tracks the block under a lock of its own, and reports.
std::atomic<int> threads_tracking = 0;
thread_local bool is_tracking = false;

/// Blocks that one window saw may be gone by the next, so a row without bytes marks each gap.
enum class Watch : std::uint8_t { not_begun, unbroken, broken };
std::array<std::atomic<Watch>, 2 + INT8_MAX> watches;  // the host, and each GPU

/// From the start, and between windows too: the allocator knows the size of a block only if it tracked it.
bool wants_host_memory() {
  if (!may_track_host || the_session->is_over()) return false;
  if (!std::exchange(is_tracking, true)) ++threads_tracking;
  return true;
}

void report(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
            TorchDevice device) {
  if (std::exchange(is_tracking, false)) --threads_tracking;
  if (!has_heard) has_heard = true;
  guarded([&](Session& session) {
    std::atomic<Watch>& watch = watches[device.type == 0 ? 0 : 1 + std::max<int>(device.index, 0)];
    if (!session.was_recording()) {
      if (watch == Watch::unbroken) watch = Watch::broken;
      return;
    }
    const event::Allocation allocation{
        .time = thread_time(),
        .address = reinterpret_cast<std::uintptr_t>(address),
        .bytes = bytes,
        .allocated = static_cast<std::int64_t>(allocated),
        .reserved = static_cast<std::int64_t>(reserved),
        .device =
            device.type == 0 ? std::nullopt : std::optional<std::uint32_t>(std::max<int>(device.index, 0)),
        .thread = this_thread()};
    if (watch != Watch::unbroken && watch.exchange(Watch::unbroken) == Watch::broken) {
      session.add(event::Allocation{allocation.time, 0, 0, allocation.allocated - bytes, allocation.reserved,
                                    allocation.device, allocation.thread});
    }
    session.add(allocation);
  });
}

/// Another thread may have held that lock at the fork.
void after_fork_in_child() {
  if (threads_tracking > int{is_tracking}) may_track_host = false;
}

constexpr AllocatorWatcher watcher{wants_host_memory, report};

}  // namespace

void watch_allocators(const Session& session) {
  void* tap =
      dlopen((support_folder(session.library()) / "allocator-tap.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (!tap) return;
  find_function<decltype(kprof_tap_allocators)>(tap, "kprof_tap_allocators")(&watcher);
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

bool has_missed_allocators() { return !may_track_host || (!has_heard && loaded_library("libc10.so")); }

}  // namespace kprof::record
