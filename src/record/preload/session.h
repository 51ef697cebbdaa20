#pragma once

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>

#include "record/common/cycle_clock.h"
#include "record/common/messages.h"
#include "record/common/reentry.h"
#include "record/common/settings.h"
#include "record/preload/step_counter.h"
#include "record/preload/window.h"
#include "record/preload/writer_link.h"

namespace kprof::record {

inline thread_local ThreadId cached_thread = 0;

inline constinit thread_local CycleClock thread_clock;

/// For all that a thread records of itself, so that its ranges and calls nest as they ran.
inline Nanoseconds thread_time() { return thread_clock.read(); }

inline ThreadId this_thread() {
  // glibc has gettid only from 2.30.
  if (cached_thread == 0) cached_thread = static_cast<pid_t>(syscall(SYS_gettid));
  return cached_thread;
}

/// The recording of this process, which the NVTX sink, CUPTI and PyTorch all feed from any thread.
/// It has no file and no writer until the first range or launch inside the window.
class Session {
 public:
  Session(Settings settings, std::filesystem::path library, Nanoseconds run_start);

  const Settings& settings() const { return settings_; }
  const std::filesystem::path& library() const { return library_; }

  /// Would an event be recorded now? Asking counts as work: it can start the window's duration.
  bool is_recording() {
    return is_active() && (window_may_have_moved() ? look_at_window() : is_open_.load());
  }
  /// The usual answer to that, without a lock. False proves nothing.
  bool is_surely_recording() const { return was_recording() && !window_may_have_moved(); }
  /// Was it recording at the last event?
  bool was_recording() const { return is_open_ && is_active(); }
  /// Is the window open, and has work been recorded? Asking is not work.
  bool is_under_way();
  /// If it has, the writer tells the user what became of the file.
  bool has_started_writer();
  /// False once the file is finished, or will never be made.
  bool is_active() const { return is_active_; }
  bool is_past_window() const { return is_past_window_; }
  /// True once no further work will be recorded. Records of earlier work may be still to come.
  bool is_over() const { return is_past_window_ || !is_active_; }
  /// While the window is closed, the time at which it closed. Zero if it has never been open.
  Nanoseconds closed_at() const { return closed_at_; }

  /// For a label or a marker. One that begins before the window is recorded from when the window opens.
  RangeId begin_range(Strings strings);
  void end_range(RangeId id);
  /// A cheaper pair for PyTorch's ops, to be used if `is_recording`.
  RangeId begin_op(std::string_view encoded, std::int64_t sequence) {
    const std::scoped_lock lock(mutex_);
    // The writer starts before the clock is read, so that the first op is not charged for it.
    const bool is_sent =
        is_open_ && takes_events() &&
        link_.send(event::OpBegin{++last_id_, thread_time(), sequence, this_thread()}, {encoded});
    return is_sent ? last_id_ : 0;
  }
  void end_op(RangeId id) {
    const event::RangeEnd range{id, thread_time(), this_thread()};
    const std::scoped_lock lock(mutex_);
    if (is_open_) send(range);
  }
  void mark(Strings strings);
  void backward_ran();

  /// For an event that the caller knows to belong in the recording.
  template <typename Body>
  void add(const Body& body, Strings strings = {}) {
    const std::scoped_lock lock(mutex_);
    send(body, strings);
  }

  /// These are kept for the file, and do not cause one.
  template <typename Body>
  void keep(const Body& body, Strings strings = {}) {
    const std::scoped_lock lock(mutex_);
    if (is_active()) link_.send(body, strings);
  }
  void add_problem(std::string_view name, std::int64_t count, std::string_view detail) {
    keep(event::Problem{count}, {name, detail});
  }
  void set_property(std::string_view name, std::string_view value);

  /// The process has joined a job. Its place in a larger one, as a launcher told it, still holds. A guess
  /// counts only if no place is known.
  void join(Rank job, bool is_guess);

  /// Safe in a signal handler.
  void count_signal() { ++signals_; }
  void set_profiler_started(bool started);
  /// A graph's replays need the ops of its capture, so a capture is recorded even ahead of the window.
  void set_capturing(bool is_capturing);

  /// `on_open` is called whenever the window opens. The caller must call `finish` once it is past.
  void await_gpu(void (*on_open)()) { on_open_ = on_open; }

  void finish(std::string_view reason);
  /// Stops for good, and removes what was recorded.
  void discard();
  /// Stops for good, leaving the recording incomplete. Says whether it was still going.
  bool abandon() { return is_active_.exchange(false); }
  /// The same, with a warning.
  void fail(const std::exception& error);
  void at_exit();

  void before_fork() { mutex_.lock(); }
  void after_fork_in_parent() { mutex_.unlock(); }
  /// The child of a process that has done work is taken for a helper. Its events are held back, and it gets
  /// a file only if it trains, joins a job or is told to `become_worker`.
  void after_fork_in_child();
  void become_worker();
  bool is_helper() const { return is_helper_; }

 private:
  struct OpenRange {
    ThreadId thread;
    std::string text;
    std::string domain;
    std::string collective;
  };

  class Update;

  template <typename Body>
  bool send(const Body& body, Strings strings = {}) {
    return takes_events() && link_.send(body, strings);
  }
  bool takes_events() {
    return is_active() && ((link_.is_started() && !link_.has_stopped()) || find_writer());
  }
  bool find_writer();

  bool window_may_have_moved() const {
    const Nanoseconds due = window_due_;
    return signals_ != signals_seen_ || (due != INT64_MAX && now() >= due);
  }
  bool look_at_window();
  void follow_window(Nanoseconds time);

  std::optional<Rank> rank() const;
  void become_worker_locked();
  void finish_locked(std::string_view reason);
  void warn_of_unopened_window() const;

  const Settings settings_;
  const std::filesystem::path library_;
  const Nanoseconds run_start_;

  std::atomic<bool> is_active_ = true;
  std::atomic<bool> is_helper_ = false;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> is_past_window_ = false;
  std::atomic<Nanoseconds> window_due_ = 0;  // when the clock alone may next open or close it
  std::atomic<unsigned> signals_ = 0;
  std::atomic<unsigned> signals_seen_ = 0;
  std::atomic<Nanoseconds> closed_at_ = 0;
  std::atomic<void (*)()> on_open_ = nullptr;

  Mutex mutex_;  // guards what follows
  WriterLink link_;
  RangeId last_id_ = 0;
  Window window_;
  StepCounter steps_;
  std::map<RangeId, OpenRange> open_ranges_;  // only where there is a window
  std::map<std::string, std::string> properties_;
  std::optional<Rank> group_rank_;
  std::optional<Rank> guessed_rank_;
  Nanoseconds opened_at_ = INT64_MAX;  // not counting captures
  bool is_capturing_ = false;
  bool profiler_started_ = false;
  bool missed_work_ = false;
  bool has_opened_ = false;        // not counting captures
  bool is_rank_in_doubt_ = false;  // it is a guess, or the parent's
};

/// Null if the recorder is switched off in this process. It is never destroyed.
inline Session* the_session = nullptr;

/// Ends the recording as the process exits, by whatever way.
void finish_at_exit();

/// Wraps whatever the host program calls: runs `action(session, arguments...)` if there is a session, and
/// lets no exception out. A fault ends the recording. Without a result from `action`, the result is zero.
/// A signal handler that has interrupted the holder of a lock goes unrecorded.
template <typename Action, typename... Arguments>
std::invoke_result_t<Action, Session&, Arguments...> guarded(Action action, Arguments... arguments) {
  const InsideRecorder inside;
  try {
    if (the_session && !Mutex::is_any_held_by_this_thread())
      return std::invoke(action, *the_session, arguments...);
  } catch (const std::exception& error) {
    the_session->fail(error);
  }
  return std::invoke_result_t<Action, Session&, Arguments...>();
}

}  // namespace kprof::record
