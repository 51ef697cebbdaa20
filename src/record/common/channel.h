#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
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
  std::atomic<WriterState>& writer_state();

  /// Appends all the parts as one, unless that would leave fewer than `reserve` bytes free.
  /// For one thread at a time.
  bool try_write(std::initializer_list<std::string_view> parts, std::size_t reserve);

  /// Takes everything that has been written.
  std::string read();

 private:
  struct Shared;

  int id_;
  Shared* shared_;
};

}  // namespace kprof::record
