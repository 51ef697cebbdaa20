#pragma once

#include <csignal>
#include <mutex>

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

/// For every lock of the recorder, so that a thread can tell that it would wait for itself.
class Mutex {
 public:
  void lock() {
    held = held + 1;
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    held = held - 1;
  }

  static bool is_any_held_by_this_thread() { return held > 0; }

 private:
  static inline thread_local volatile std::sig_atomic_t held = 0;
  std::mutex mutex_;
};

/// For exit handlers: was exit() called in the middle of the recorder's work, which will never resume?
inline bool exit_interrupted_recorder() {
  return InsideRecorder::is_this_thread() || Mutex::is_any_held_by_this_thread();
}

}  // namespace kprof::record
