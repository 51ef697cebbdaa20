#include "record/torch/allocations.h"

#include <pthread.h>

#include "os/libraries.h"
#include "record/common/file_names.h"
#include "record/torch/allocator_tap.h"

namespace kprof::record {
namespace {

std::atomic<bool> has_heard = false;
std::atomic<bool> has_tracked_host = false;
bool may_track_host = true;

/// From the start, and between windows too: the allocator knows the size of a block only if it tracked it.
bool wants_host_memory() {
  if (!may_track_host || the_session->is_over()) return false;
  if (!has_tracked_host) has_tracked_host = true;
  return true;
}

void report(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
            TorchDevice device) {
  if (!has_heard) has_heard = true;
  guarded([&](Session& session) {
    if (!session.was_recording()) return;
    session.add(event::Allocation{
        .time = thread_time(),
        .address = reinterpret_cast<std::uintptr_t>(address),
        .bytes = bytes,
        .allocated = static_cast<std::int64_t>(allocated),
        .reserved = static_cast<std::int64_t>(reserved),
        .device =
            device.type == 0 ? std::nullopt : std::optional<std::uint32_t>(std::max<int>(device.index, 0)),
        .thread = this_thread()});
  });
}

/// The host's allocator tracks under a lock, which another thread may have held at the fork.
void after_fork_in_child() {
  may_track_host = !has_tracked_host;
  has_heard = false;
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

bool has_missed_allocators() { return !has_heard && loaded_library("libc10.so"); }

}  // namespace kprof::record
