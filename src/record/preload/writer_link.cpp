#include "record/preload/writer_link.h"

#include <utility>

#include "core/error.h"
#include "record/common/clock.h"
#include "record/common/messages.h"

namespace kprof::record {
namespace {

using namespace std::chrono_literals;
using enum Channel::WriterState;

constexpr auto start_patience = 10s;
constexpr auto full_channel_patience = 500ms;
constexpr auto exit_patience = 30s;

}  // namespace

void WriterLink::start(Command command) {
  channel_ = std::make_unique<Channel>();
  channel_->try_write(0, std::string_view(std::exchange(backlog_, {})));
  command.push_back(std::to_string(channel_->id()));
  const pid_t writer = start_detached(command);
  const auto has_started = [&] { return channel_->writer_state() != starting; };
  wait_for(start_patience, 1ms, [&] { return has_started() || has_ended(writer); });
  // A writer that is attached but slow is waiting for its file system, and will catch up.
  if (!channel_->has_peer() && !has_started()) {
    channel_->writer_state() = stopped;
    throw Error("{} did not start", command.front());
  }
}

bool WriterLink::write_slowly(std::initializer_list<std::string_view> parts, std::size_t reserve) {
  std::string event;
  for (const std::string_view part : parts) event += part;
  const bool fits = channel_ ? wait_to_write(event, reserve)
                             : backlog_.size() + event.size() + reserve <= Channel::capacity;
  if (!fits) {
    ++dropped_;
  } else if (!channel_) {
    backlog_ += event;
  } else if (dropped_ > 0 && reserve > 0) {
    report_dropped();
  }
  return fits;
}

/// A writer that is merely behind is worth a short wait. One that is stuck gets it once, not for each event.
bool WriterLink::wait_to_write(std::string_view event, std::size_t reserve) {
  if (channel_->try_write(reserve, event)) return true;
  if (dropped_ > 0 || has_stopped()) return false;
  if (wait_for(full_channel_patience, 1ms, [&] { return channel_->try_write(reserve, event); })) return true;
  notice_dead_writer();
  return false;
}

void WriterLink::notice_dead_writer() {
  if (!channel_->has_peer() && channel_->writer_state().exchange(stopped) < stopped)
    warn("the writer process is gone, so recording has stopped");
}

void WriterLink::report_dropped() {
  const std::int64_t dropped = dropped_;
  if (send(event::Problem{dropped},
           {recording::problem::dropped_records, "there was no room on the way to the file"}))
    dropped_ = 0;
}

void WriterLink::finish(std::string_view reason) {
  notice_dead_writer();
  if (dropped_ > 0) report_dropped();
  // A file that could not be told of its losses must not pass for complete.
  sent_last_event_ = dropped_ == 0 && send(event::Finish{now()}, {reason});
}

void WriterLink::await_writer() {
  if (channel_ && (sent_last_event_ || has_stopped()))
    wait_for(exit_patience, 1ms,
             [&] { return !channel_->has_peer() || channel_->writer_state() == awaits_reader; });
}

}  // namespace kprof::record
