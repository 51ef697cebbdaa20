#include "record/preload/session.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/common/file_names.h"

namespace kprof::record {
namespace {

thread_local ThreadId cached_thread = 0;

Command writer_command(const Settings& settings, const std::filesystem::path& library,
                       Nanoseconds run_start) {
  return {support_folder(library) / "kprof-writer", settings.output, settings.force ? "1" : "0",
          std::to_string(settings.max_bytes), std::to_string(run_start)};
}

}  // namespace

ThreadId this_thread() {
  // glibc has gettid only from 2.30.
  if (cached_thread == 0) cached_thread = static_cast<pid_t>(syscall(SYS_gettid));
  return cached_thread;
}

/// Holds the lock. If the window opens meanwhile, it says so after letting go, since that calls into CUPTI.
class Session::Update {
 public:
  explicit Update(Session& session) : session_(session), lock_(session.mutex_), was_open_(session.is_open_) {}
  ~Update() {
    const bool has_opened = !was_open_ && session_.is_open_;
    lock_.unlock();
    if (const auto on_open = session_.on_open_.load(); on_open && has_opened) on_open();
  }

 private:
  Session& session_;
  std::unique_lock<Mutex> lock_;
  bool was_open_;
};

Session::Session(Settings settings, std::filesystem::path library, Nanoseconds run_start)
    : settings_(std::move(settings)),
      library_(std::move(library)),
      link_(writer_command(settings_, library_, run_start)),
      window_(settings_, run_start) {}

bool Session::has_writer() {
  if (!is_active()) return false;
  try {
    if (!link_.is_started()) link_.start();
    if (!link_.has_stopped()) return true;
  } catch (const std::exception& error) {
    warn(fmt::format("{}; nothing is recorded", error.what()));
  }
  state_ = State::finished;
  return false;
}

void Session::follow_window(Nanoseconds time) {
  if (is_past_window_) return;
  steps_.work_began(time);
  const Window::State window = window_.at({time, steps_.current(), signals_, profiler_started_});
  opened_at_ = window == Window::State::open ? std::min(opened_at_, time) : INT64_MAX;
  if (is_open_ && window != Window::State::open) closed_at_ = time;
  is_past_window_ = window == Window::State::over;

  const bool is_open = window == Window::State::open || (is_capturing_ && !is_past_window_);
  has_opened_ |= window == Window::State::open;
  missed_work_ |= window != Window::State::open;
  if (is_open && !is_open_) {
    for (const auto& [id, range] : open_ranges_)
      send(event::RangeBegin{id, time, range.thread}, {range.text, range.domain});
  }
  if (!is_open && is_open_ && link_.is_started()) send(event::Pause{time});
  is_open_ = is_open;
  if (is_past_window_ && !on_open_) finish_locked(recording::stop_reason::window);
}

bool Session::is_recording() {
  if (!is_active()) return false;
  if (is_open_ && !settings_.has_window()) return true;
  const Update update(*this);
  follow_window(now());
  return was_recording();
}

bool Session::is_under_way() {
  const std::scoped_lock lock(mutex_);
  return was_recording() && link_.is_started();
}

bool Session::has_started_writer() {
  const std::scoped_lock lock(mutex_);
  return link_.is_started();
}

RangeId Session::begin_range(Strings strings) {
  if (!is_active()) {
    if (is_optimizer_step(strings.text)) warn_if_forked();
    return 0;
  }
  const Update update(*this);
  if (!settings_.has_window() && !has_writer()) return 0;
  const event::RangeBegin range{++last_id_, now(), this_thread()};
  steps_.range_began(range.id, strings.text, range.time);
  follow_window(range.time);
  if (settings_.has_window())
    open_ranges_[range.id] = {range.thread, std::string(strings.text), std::string(strings.detail)};
  const bool is_lost = is_open_ && !send(range, strings);
  return is_lost && !settings_.has_window() ? 0 : range.id;
}

RangeId Session::begin_op(std::string_view marker) {
  const std::scoped_lock lock(mutex_);
  // The writer starts before the clock is read, so that the first op is not charged for it.
  const bool is_sent =
      is_open_ && has_writer() && send(event::RangeBegin{++last_id_, now(), this_thread()}, {marker});
  return is_sent ? last_id_ : 0;
}

void Session::end_range(RangeId id) {
  if (id == 0 || !is_active()) return;
  const event::RangeEnd range{id, now(), this_thread()};
  const Update update(*this);
  open_ranges_.erase(id);
  if (is_open_) send(range);
  if (const auto step = steps_.range_ended(id, range.time)) {
    if (step->start >= opened_at_) send(*step);
    follow_window(range.time);
  }
}

void Session::mark(Strings strings) {
  if (is_recording()) add(event::Mark{now(), this_thread()}, strings);
}

void Session::backward_ran() {
  warn_if_forked();
  const std::scoped_lock lock(mutex_);
  steps_.backward_ran();
}

void Session::set_profiler_started(bool started) {
  const Update update(*this);
  profiler_started_ = started;
  if (settings_.cuda_profiler_api) follow_window(now());
}

void Session::set_capturing(bool is_capturing) {
  const Update update(*this);
  is_capturing_ = is_capturing;
  follow_window(now());
}

void Session::finish(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  finish_locked(reason);
}

void Session::finish_locked(std::string_view reason) {
  if (!abandon()) return;
  if (link_.is_started() && (has_opened_ || !missed_work_)) {
    link_.finish(is_past_window_ && reason != recording::stop_reason::cupti_failed
                     ? recording::stop_reason::window
                     : reason);
  } else if (missed_work_) {
    if (link_.is_started()) link_.discard();  // it holds captures, and none of their replays
    warn(fmt::format("nothing was recorded: the window never opened (the run reached step {})",
                     steps_.current()));
  }
}

void Session::discard() {
  const std::scoped_lock lock(mutex_);
  if (abandon()) link_.discard();
}

void Session::at_exit() {
  const std::scoped_lock lock(mutex_);
  finish_locked(recording::stop_reason::exit);
  link_.await_writer();
}

void Session::before_fork() {
  mutex_.lock();
  if (has_warned_of_fork_ || !(link_.is_started() || missed_work_)) return;
  void* memory =
      mmap(nullptr, sizeof(std::atomic<bool>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) has_warned_of_fork_ = static_cast<std::atomic<bool>*>(memory);  // zero is false
}

/// For signs of training, which show that a forked child is no mere helper.
void Session::warn_if_forked() {
  if (state_ != State::forked || !has_warned_of_fork_ || has_warned_of_fork_->exchange(true)) return;
  warn("a forked child is training, and is not recorded; start it with the method 'spawn' instead");
}

void Session::after_fork_in_child() {
  if (is_active() && (link_.is_started() || missed_work_)) state_ = State::forked;
  link_.detach();
  cached_thread = 0;
  on_open_ = nullptr;
  open_ranges_.clear();
  mutex_.unlock();
}

void Session::resume_in_child() {
  State expected = State::forked;
  state_.compare_exchange_strong(expected, State::active);
}

}  // namespace kprof::record
