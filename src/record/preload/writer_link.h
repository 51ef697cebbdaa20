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
  bool is_started() const { return channel_ != nullptr; }

  /// Starts the writer with the channel's id as its last argument, and waits until it has a file. Throws
  /// Error.
  void start(Command command);

  /// Says whether the event is on its way. Before `start`, as many events are kept as the channel will hold.
  template <typename Body>
  bool send(const Body& body, Strings strings = {}) {
    // A lost end would leave its range around all that follows. So the bulk may not fill the channel.
    constexpr bool is_expendable =
        is_among<Body, event::RangeBegin, event::OpBegin, event::Mark, event::Call, event::Dependency,
                 event::GraphEdge, event::Overhead, event::Allocation, event::Activity>;
    constexpr std::size_t reserve = is_expendable ? Channel::capacity / 8 : 0;
    const std::string_view text = strings.text.substr(0, EventHeader::max_string_bytes);
    const std::string_view detail = strings.detail.substr(0, EventHeader::max_string_bytes);
    const EventHeader header{Event(Body{}).index(), text.size() & EventHeader::size_mask,
                             detail.size() & EventHeader::size_mask,
                             static_cast<std::uint16_t>(strings.collective.size())};
    const auto write = [&](auto... parts) {
      return (channel_ && dropped_ == 0 && channel_->try_write(reserve, parts...)) ||
             write_slowly({parts...}, reserve);
    };
    return write(bytes_of(header), bytes_of(body), text, detail, strings.collective);
  }

  /// Either is the last event.
  void finish(std::string_view reason);
  void discard() { sent_last_event_ = send(event::Discard{}); }

  /// Has the writer stopped taking events? It has then told the user why.
  bool has_stopped() const { return channel_ && channel_->writer_state() >= Channel::WriterState::stopped; }

  /// Waits, within reason, for a writer that has had its last event to close the file. A reader
  /// that holds the file is not waited for.
  void await_writer();

 private:
  template <typename Body, typename... Bodies>
  static constexpr bool is_among = (std::is_same_v<Body, Bodies> || ...);

  bool write_slowly(std::initializer_list<std::string_view> parts, std::size_t reserve);
  bool wait_to_write(std::string_view event, std::size_t reserve);
  void notice_dead_writer();
  void report_dropped();

  std::unique_ptr<Channel> channel_;
  std::string backlog_;
  std::int64_t dropped_ = 0;
  bool sent_last_event_ = false;
};

}  // namespace kprof::record
