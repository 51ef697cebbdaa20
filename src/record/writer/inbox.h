#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "record/common/channel.h"

namespace kprof::record {

/// Empties the channel on a thread of its own, so that a slow commit does not hold up the recorded process.
class Inbox {
 public:
  explicit Inbox(Channel& channel)
      : thread_([this, &channel](const std::stop_token& stop) { fill(channel, stop); }) {}

  /// Whole events: none after a short wait in vain, and nothing at all once the recorded process is gone.
  std::optional<std::string> take();

 private:
  void fill(Channel& channel, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::string> blocks_;
  std::size_t bytes_ = 0;
  bool is_closed_ = false;
  std::jthread thread_;
};

}  // namespace kprof::record
