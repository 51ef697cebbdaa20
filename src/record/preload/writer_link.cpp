#include "record/preload/writer_link.h"

#include <utility>

#include "core/error.h"
#include "record/common/clock.h"
#include "record/common/messages.h"

namespace kprof::record {
namespace {

using namespace std::chrono_literals;
using enum Channel::WriterState;

constexpr std::size_t max_string_bytes = 1 << 20;
constexpr auto start_patience = 10s;
constexpr auto full_channel_patience = 500ms;
constexpr auto exit_patience = 30s;

}  // namespace

void WriterLink::start() {
  channel_ = std::make_unique<Channel>();
  channel_->try_write({backlog_}, 0);
  Command command = command_;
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

bool WriterLink::send(std::uint32_t type, std::string_view body, Strings strings, std::size_t reserve) {
  const std::string_view text = strings.text.substr(0, max_string_bytes);
  const std::string_view detail = strings.detail.substr(0, max_string_bytes);
  const EventHeader header{type, static_cast<std::uint32_t>(text.size()),
                           static_cast<std::uint32_t>(detail.size())};
  const auto parts = {bytes_of(header), body, text, detail};
  if (!channel_) {
    for (const std::string_view part : parts) backlog_ += part;
    return true;
  }
  if (!channel_->try_write(parts, reserve) && !wait_to_write(parts, reserve)) {
    ++dropped_;
    return false;
  }
  if (dropped_ > 0 && reserve > 0) report_dropped();
  return true;
}

/// A writer that is merely behind is worth a short wait. One that is stuck gets it once, not for each event.
bool WriterLink::wait_to_write(std::initializer_list<std::string_view> parts, std::size_t reserve) {
  if (dropped_ > 0 || has_stopped()) return false;
  if (wait_for(full_channel_patience, 1ms, [&] { return channel_->try_write(parts, reserve); })) return true;
  notice_dead_writer();
  return false;
}

void WriterLink::notice_dead_writer() {
  if (!channel_->has_peer() && channel_->writer_state().exchange(stopped) < stopped)
    warn("the writer process is gone, so recording has stopped");
}

void WriterLink::report_dropped() {
  send(event::Problem{std::exchange(dropped_, 0)},
       {recording::problem::dropped_records, "the file could not be written fast enough"});
}

void WriterLink::finish(std::string_view reason) {
  notice_dead_writer();
  if (dropped_ > 0) report_dropped();
  sent_last_event_ = send(event::Finish{now()}, {reason});
}

bool WriterLink::has_stopped() const { return channel_ && channel_->writer_state() >= stopped; }

void WriterLink::await_writer() {
  if (channel_ && (sent_last_event_ || has_stopped()))
    wait_for(exit_patience, 1ms,
             [&] { return !channel_->has_peer() || channel_->writer_state() == awaits_reader; });
}

void WriterLink::detach() {
  channel_.reset();
  dropped_ = 0;
}

}  // namespace kprof::record
