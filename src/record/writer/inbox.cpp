#include "record/writer/inbox.h"

namespace kprof::record {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_waiting_bytes = 64 << 20;
constexpr auto poll_period = 10ms;

}  // namespace

std::optional<std::string> Inbox::take() {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, 100ms, [&] { return !blocks_.empty() || is_closed_; })) return "";
  if (blocks_.empty()) return std::nullopt;
  std::string block = std::move(blocks_.front());
  blocks_.pop_front();
  bytes_ -= block.size();
  return block;
}

void Inbox::fill(Channel& channel, const std::stop_token& stop) {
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

}  // namespace kprof::record
