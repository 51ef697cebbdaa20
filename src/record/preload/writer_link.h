#pragma once

#include <memory>
#include <string>

#include "os/child_process.h"
#include "record/common/channel.h"
#include "record/common/events.h"

namespace kprof::record {

/// The recorded process's end of the channel. For one thread at a time.
class WriterLink {
 public:
  /// The channel's id is added to `command`.
  explicit WriterLink(Command command) : command_(std::move(command)) {}

  bool is_started() const { return channel_ != nullptr; }

  /// Starts the writer, and waits until it has a file. Throws Error.
  void start();

  /// Says whether the event is on its way. Before `start`, events are kept for later.
  template <typename Body>
  bool send(const Body& body, Strings strings = {}) {
    constexpr auto type = static_cast<std::uint32_t>(Event(Body{}).index());
    // A lost end would leave its range around all that follows. So the bulk may not fill the channel.
    constexpr bool is_expendable = std::is_same_v<Body, event::RangeBegin> ||
                                   std::is_same_v<Body, event::Mark> || std::is_same_v<Body, event::Call> ||
                                   std::is_same_v<Body, event::Activity>;
    return send(type, bytes_of(body), strings, is_expendable ? Channel::capacity / 8 : 0);
  }

  /// Either is the last event.
  void finish(std::string_view reason);
  void discard() { sent_last_event_ = send(event::Discard{}); }

  /// Has the writer stopped taking events? It has then told the user why.
  bool has_stopped() const;

  /// Waits, within reason, for a writer that has had its last event to close the file. A reader
  /// that holds the file is not waited for.
  void await_writer();

  /// For a forked child: lets go of the parent's writer, so that `start` begins a new recording.
  void detach();

 private:
  bool send(std::uint32_t type, std::string_view body, Strings strings, std::size_t reserve);
  bool wait_to_write(std::initializer_list<std::string_view> parts, std::size_t reserve);
  void notice_dead_writer();
  void report_dropped();

  Command command_;
  std::unique_ptr<Channel> channel_;
  std::string backlog_;
  std::int64_t dropped_ = 0;
  bool sent_last_event_ = false;
};

}  // namespace kprof::record
