#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace kprof::record {

/// A ring of bytes from one recorded process to its writer, in System V shared memory. That takes no file
/// descriptor, which the program could close or reuse. What was written outlives a kill -9, and the kernel's
/// count of attachments tells each side when the other is gone.
class Channel {
 public:
  static constexpr std::size_t capacity = 8 << 20;

  /// A writer that `awaits_reader` has stopped too, and will finish the file once that is unlocked.
  enum class WriterState : std::uint8_t { starting, running, stopped, awaits_reader };

  /// Makes a channel, which vanishes with the last process that uses it. Both constructors throw Error.
  Channel();
  explicit Channel(int id);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int id() const { return id_; }
  /// The pid of the recorded process.
  int creator() const;
  bool has_peer() const;
  std::atomic<WriterState>& writer_state() { return shared_->writer_state; }

  /// Appends all the parts as one, unless that would leave fewer than `reserve` bytes free.
  /// For one thread at a time.
  template <typename... Parts>
  bool try_write(std::size_t reserve, Parts... parts) {
    const std::uint64_t end = (written_ + ... + parts.size());
    // The reader's position is in another core's cache, so it is fetched only when it matters.
    if (end + reserve > read_ + capacity) read_ = shared_->read.load(std::memory_order_acquire);
    if (end + reserve > read_ + capacity) return false;
    (append(parts), ...);
    shared_->written.store(written_, std::memory_order_release);
    __builtin_prefetch(&shared_->bytes[(written_ + prefetch_distance) % capacity], 1);
    return true;
  }

  /// Takes everything that has been written.
  std::string read();

 private:
  static constexpr std::size_t prefetch_distance = 512;

  /// New shared memory is all zeros, which is a valid state. Positions count every byte ever written.
  struct Shared {
    alignas(64) std::atomic<std::uint64_t> written;
    alignas(64) std::atomic<std::uint64_t> read;
    alignas(64) std::atomic<WriterState> writer_state;
    alignas(64) std::array<char, capacity> bytes;
  };

  [[gnu::always_inline]] void append(std::string_view part) {
    const std::size_t offset = written_ % capacity;
    written_ += part.size();
    if (offset + part.size() > capacity) return append_around_end(part, offset);
    if (!part.empty()) std::memcpy(&shared_->bytes[offset], part.data(), part.size());
  }
  void append_around_end(std::string_view part, std::size_t offset);

  int id_;
  Shared* shared_;
  std::uint64_t written_ = 0;
  std::uint64_t read_ = 0;  // as the recorded process last saw it
};

}  // namespace kprof::record
