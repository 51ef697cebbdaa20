#pragma once

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

// A signal handler may interrupt the recorder and enter it again, above all by calling exit().

namespace kprof::record {

/// Marks this thread as running the recorder's code, for as long as it lives.
class InsideRecorder {
 public:
  InsideRecorder() { depth = depth + 1; }
  ~InsideRecorder() { depth = depth - 1; }
  InsideRecorder(const InsideRecorder&) = delete;
  InsideRecorder& operator=(const InsideRecorder&) = delete;

  static bool is_this_thread() { return depth > 0; }

 private:
  static inline thread_local volatile std::sig_atomic_t depth = 0;
};

/// For every lock of the recorder, so that a thread can tell that it would wait for itself. It is taken twice
/// for each op and nearly always held for nanoseconds, so a waiter polls, and the holder need not wake
/// anyone.
class Mutex {
 public:
  void lock() {
    held = held + 1;
    if (is_taken_.exchange(true, std::memory_order_acquire)) wait_and_take();
  }
  void unlock() {
    is_taken_.store(false, std::memory_order_release);
    held = held - 1;
  }

  static bool is_any_held_by_this_thread() { return held > 0; }

 private:
  [[gnu::noinline]] void wait_and_take() {
    constexpr int quick_tries = 1000;
    for (int tries = 0;
         is_taken_.load(std::memory_order_relaxed) || is_taken_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries >= quick_tries)
        std::this_thread::sleep_for(std::chrono::microseconds(std::min(tries - quick_tries + 20, 1000)));
    }
  }

  static inline thread_local volatile std::sig_atomic_t held = 0;
  std::atomic<bool> is_taken_ = false;
};

/// For exit handlers: was exit() called in the middle of the recorder's work, which will never resume?
inline bool exit_interrupted_recorder() {
  return InsideRecorder::is_this_thread() || Mutex::is_any_held_by_this_thread();
}

}  // namespace kprof::record
