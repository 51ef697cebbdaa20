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
  std::optional<std::string> take() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, patience, [&] { return !blocks_.empty() || is_closed_; })) return "";
    if (blocks_.empty()) return std::nullopt;
    std::string block = std::move(blocks_.front());
    blocks_.pop_front();
    bytes_ -= block.size();
    return block;
  }

 private:
  static constexpr std::size_t max_waiting_bytes = 64 << 20;
  static constexpr std::chrono::milliseconds poll_period{20};
  static constexpr std::chrono::milliseconds patience{100};

  void fill(Channel& channel, const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(poll_period)) {
      const std::scoped_lock lock(mutex_);
      if (bytes_ > max_waiting_bytes) continue;
      is_closed_ = !channel.has_peer();  // asked first, so that the read gets the peer's last words
      if (std::string block = channel.read(); !block.empty()) {
        bytes_ += block.size();
        blocks_.push_back(std::move(block));
      }
      arrived_.notify_one();
      if (is_closed_) return;
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::string> blocks_;
  std::size_t bytes_ = 0;
  bool is_closed_ = false;
  std::jthread thread_;
};

}  // namespace kprof::record
