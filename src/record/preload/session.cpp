#include "record/preload/session.h"

#include "record/common/file_names.h"
#include "record/torch/allocations.h"

namespace kprof::record {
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
      run_start_(run_start),
      window_(settings_, run_start) {}

/// Says whether events have somewhere to go.
bool Session::find_writer() {
  if (is_helper_) return true;
  try {
    if (!link_.is_started()) {
      const std::optional<Rank> job = rank();
      link_.start({support_folder(library_) / "kprof-writer", settings_.output, settings_.force ? "1" : "0",
                   std::to_string(settings_.max_bytes), std::to_string(run_start_),
                   job ? std::to_string(job->rank) : "", job ? std::to_string(job->world_size) : "",
                   is_rank_in_doubt_ ? "1" : "0"});
    }
    if (!link_.has_stopped()) return true;
  } catch (const std::exception& error) {
    warn(fmt::format("{}; nothing is recorded", error.what()));
  }
  is_active_ = false;
  return false;
}

void Session::follow_window(Nanoseconds time) {
  if (is_past_window_) return;
  steps_.work_began(time);
  const unsigned signals = signals_;
  const Window::State window = window_.at({time, steps_.current(), signals, profiler_started_});
  opened_at_ = window == Window::State::open ? std::min(opened_at_, time) : INT64_MAX;
  if (is_open_ && window != Window::State::open) closed_at_ = time;
  is_past_window_ = window == Window::State::over;

  const bool is_open = window == Window::State::open || (is_capturing_ && !is_past_window_);
  has_opened_ |= window == Window::State::open;
  missed_work_ |= window != Window::State::open;
  if (is_open && !is_open_) {
    for (const auto& [id, range] : open_ranges_)
      send(event::RangeBegin{id, time, range.thread}, {range.text, range.domain, range.collective});
  }
  if (!is_open && is_open_) link_.send(event::Pause{time});
  is_open_ = is_open;
  signals_seen_ = signals;
  window_due_ = window_.next_change_after(time);
  if (is_past_window_ && !on_open_) finish_locked(recording::stop_reason::window);
}

bool Session::look_at_window() {
  const Update update(*this);
  follow_window(thread_time());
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
  if (is_over()) return 0;
  const Update update(*this);
  if (is_helper_ && is_optimizer_step(strings.text)) become_worker_locked();
  if (!settings_.has_window() && !takes_events()) return 0;
  const event::RangeBegin range{++last_id_, thread_time(), this_thread()};
  steps_.range_began(range.id, strings.text, range.time);
  follow_window(range.time);
  if (settings_.has_window())
    open_ranges_[range.id] = {range.thread, std::string(strings.text), std::string(strings.detail),
                              std::string(strings.collective)};
  const bool is_lost = is_open_ && !send(range, strings);
  return is_lost && !settings_.has_window() ? 0 : range.id;
}

void Session::end_range(RangeId id) {
  if (id == 0 || !is_active()) return;
  const event::RangeEnd range{id, thread_time(), this_thread()};
  const Update update(*this);
  open_ranges_.erase(id);
  if (is_open_) send(range);
  if (const auto step = steps_.range_ended(id, range.time)) {
    if (step->start >= opened_at_) send(*step);
    follow_window(range.time);
  }
}

void Session::mark(Strings strings) {
  if (is_recording()) add(event::Mark{thread_time(), this_thread()}, strings);
}

void Session::backward_ran() {
  const std::scoped_lock lock(mutex_);
  become_worker_locked();
  steps_.backward_ran();
}

void Session::set_property(std::string_view name, std::string_view value) {
  const std::scoped_lock lock(mutex_);
  properties_[std::string(name)] = value;
  if (is_active()) link_.send(event::Property{}, {name, value});
}

std::optional<Rank> Session::rank() const {
  if (group_rank_) return group_rank_;
  const std::optional<Rank> told = rank_from_environment();
  return guessed_rank_ && told.value_or(Rank()).world_size == 1 ? guessed_rank_ : told;
}

void Session::join(Rank job, bool is_guess) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Rank> known = group_rank_ ? group_rank_ : rank_from_environment();
  if (is_guess) {
    is_rank_in_doubt_ = true;
    if (job.world_size > 1 && !guessed_rank_) guessed_rank_ = job;
  } else if (job.world_size > 1 && job.world_size >= known.value_or(Rank()).world_size) {
    is_rank_in_doubt_ = false;
    group_rank_ = job;
    if (link_.is_started()) send(job);
  }
  become_worker_locked();
}

void Session::set_profiler_started(bool started) {
  const Update update(*this);
  profiler_started_ = started;
  if (settings_.cuda_profiler_api) follow_window(thread_time());
}

void Session::set_capturing(bool is_capturing) {
  const Update update(*this);
  is_capturing_ = is_capturing;
  follow_window(thread_time());
}

void Session::finish(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  finish_locked(reason);
}

void Session::finish_locked(std::string_view reason) {
  if (!abandon()) return;
  if (link_.is_started() && settings_.memory && has_missed_allocators()) {
    constexpr std::string_view cause = "PyTorch's allocators could not be watched in this process";
    warn(fmt::format("{}, so --memory lacks their work", cause));
    link_.send(event::Problem{1}, {recording::problem::memory_not_traced, cause});
  }
  if (link_.is_started() && (has_opened_ || !missed_work_)) {
    link_.finish(is_past_window_ && reason != recording::stop_reason::cupti_failed
                     ? recording::stop_reason::window
                     : reason);
  } else if (missed_work_ && !is_helper_) {
    if (link_.is_started()) link_.discard();  // it holds captures, and none of their replays
    warn_of_unopened_window();
  }
}

/// A parent that only prepares the work of its workers has nothing to regret.
void Session::warn_of_unopened_window() const {
  const std::string_view stamp = environment_value(variable::stamp);
  if (!rank() && !link_.is_started() && !stamp.empty() && stamp != stamp_of_recordings(settings_.output))
    return;
  warn(fmt::format("nothing was recorded: the window never opened (the run reached step {})",
                   steps_.current()));
}

void Session::discard() {
  const std::scoped_lock lock(mutex_);
  if (abandon()) link_.discard();
}

void Session::fail(const std::exception& error) {
  if (abandon()) warn(fmt::format("recording has stopped: {}", error.what()));
}

void Session::at_exit() {
  const std::scoped_lock lock(mutex_);
  finish_locked(recording::stop_reason::exit);
  link_.await_writer();
}

void Session::after_fork_in_child() {
  is_helper_ = is_helper_ || has_opened_ || missed_work_;
  is_rank_in_doubt_ = true;
  cached_thread = 0;
  link_ = {};
  for (const auto& [name, value] : properties_) link_.send(event::Property{}, {name, value});

  // The child counts its own steps, and finds its own window.
  steps_ = {};
  window_ = Window(settings_, run_start_);
  open_ranges_.clear();
  if (is_past_window_) is_active_ = false;
  is_open_ = has_opened_ = missed_work_ = is_capturing_ = false;
  window_due_ = closed_at_ = 0;
  opened_at_ = INT64_MAX;
  on_open_ = nullptr;
  mutex_.unlock();
}

void Session::become_worker() {
  const std::scoped_lock lock(mutex_);
  become_worker_locked();
}

void Session::become_worker_locked() {
  if (is_helper_.exchange(false) && has_opened_) takes_events();
}

}  // namespace kprof::record
