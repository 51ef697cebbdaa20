#pragma once

#include <fmt/core.h>

#include <atomic>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>

#include "record/common/messages.h"
#include "record/common/reentry.h"
#include "record/common/settings.h"
#include "record/preload/step_counter.h"
#include "record/preload/window.h"
#include "record/preload/writer_link.h"

namespace kprof::record {

/// The recording of this process, which the NVTX sink, CUPTI and PyTorch all feed from any thread.
/// It has no file and no writer until the first range or launch inside the window.
class Session {
 public:
  Session(Settings settings, std::filesystem::path library, Nanoseconds run_start);

  const Settings& settings() const { return settings_; }
  const std::filesystem::path& library() const { return library_; }

  /// Would an event be recorded now? Asking counts as work: it can start the window's duration.
  bool is_recording();
  /// The same, as of the last event.
  bool was_recording() const { return is_open_ && is_active(); }
  /// Is the window open, and has work been recorded? Asking is not work.
  bool is_under_way();
  /// If it has, the writer tells the user what became of the file.
  bool has_started_writer();
  /// False once nothing more will be recorded.
  bool is_active() const { return state_ == State::active; }
  bool is_past_window() const { return is_past_window_; }
  /// While the window is closed, the time at which it closed. Zero if it has never been open.
  Nanoseconds closed_at() const { return closed_at_; }

  /// For a label or a marker. One that begins before the window is recorded from when the window opens.
  RangeId begin_range(Strings strings);
  /// A cheaper way for the marker of an op, to be used if `is_recording`.
  RangeId begin_op(std::string_view marker);
  void end_range(RangeId id);
  void mark(Strings strings);
  void backward_ran();

  /// For a call or a launch that the caller knows to belong in the recording.
  template <typename Body>
  void add(const Body& body, Strings strings) {
    const std::scoped_lock lock(mutex_);
    send(body, strings);
  }

  // These are kept for the file, and do not cause one.
  void add_device(const event::Device& device, std::string_view name) { keep(device, {name}); }
  void set_property(std::string_view name, std::string_view value) { keep(event::Property{}, {name, value}); }
  void add_problem(std::string_view name, std::int64_t count, std::string_view detail) {
    keep(event::Problem{count}, {name, detail});
  }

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
  bool abandon() { return state_.exchange(State::finished) == State::active; }
  void at_exit();

  void before_fork();
  void after_fork_in_parent() { mutex_.unlock(); }
  /// The child of a recorded process is a helper, and is not recorded unless `resume_in_child` is called.
  void after_fork_in_child();
  void resume_in_child();

 private:
  enum class State : std::uint8_t { active, forked, finished };

  struct OpenRange {
    ThreadId thread;
    std::string text;
    std::string domain;
  };

  class Update;

  template <typename Body>
  bool send(const Body& body, Strings strings = {}) {
    return has_writer() && link_.send(body, strings);
  }
  template <typename Body>
  void keep(const Body& body, Strings strings) {
    const std::scoped_lock lock(mutex_);
    if (is_active()) link_.send(body, strings);
  }

  bool has_writer();
  void follow_window(Nanoseconds time);
  void finish_locked(std::string_view reason);
  void warn_if_forked();

  const Settings settings_;
  const std::filesystem::path library_;

  std::atomic<State> state_ = State::active;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> is_past_window_ = false;
  std::atomic<Nanoseconds> closed_at_ = 0;
  std::atomic<unsigned> signals_ = 0;
  std::atomic<void (*)()> on_open_ = nullptr;
  std::atomic<bool>* has_warned_of_fork_ = nullptr;  // in memory that forked children share

  Mutex mutex_;  // guards what follows
  WriterLink link_;
  Window window_;
  StepCounter steps_;
  std::map<RangeId, OpenRange> open_ranges_;  // only where there is a window
  RangeId last_id_ = 0;
  Nanoseconds opened_at_ = INT64_MAX;  // not counting captures
  bool is_capturing_ = false;
  bool profiler_started_ = false;
  bool missed_work_ = false;
  bool has_opened_ = false;  // not counting captures
};

/// Null if the recorder is switched off in this process. It is never destroyed.
Session* session();

ThreadId this_thread();

/// Wraps whatever the host program calls: runs `action(session, arguments...)` if there is a session, and
/// lets no exception out. A fault ends the recording. Without a result from `action`, the result is zero.
/// A signal handler that has interrupted the holder of a lock goes unrecorded.
template <typename Action, typename... Arguments>
std::invoke_result_t<Action, Session&, Arguments...> guarded(Action action, Arguments... arguments) {
  const InsideRecorder inside;
  try {
    if (session() && !Mutex::is_any_held_by_this_thread())
      return std::invoke(action, *session(), arguments...);
  } catch (const std::exception& error) {
    if (session()->abandon()) warn(fmt::format("recording has stopped: {}", error.what()));
  }
  return std::invoke_result_t<Action, Session&, Arguments...>();
}

}  // namespace kprof::record
