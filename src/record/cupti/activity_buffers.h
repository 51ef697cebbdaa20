#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "record/common/clock.h"
#include "record/common/reentry.h"

namespace kprof::record {

/// The buffers that CUPTI has been lent. Safe on any thread.
///
/// CUPTI withholds a buffer while any record in it is incomplete, which on a busy GPU is until it is full and
/// its last kernel has ended. A kill loses the finished work in it. So a buffer is sized to hold about half a
/// second of the work that was seen last.
class ActivityBuffers {
 public:
  /// A kernel's record has a little over 200.
  static constexpr std::size_t bytes_per_record = 512;

  /// How many records the next buffer should take.
  std::size_t records_per_buffer() const { return records_per_buffer_; }
  /// A buffer with so many records had GPU work over so long a time.
  void note_pace(std::size_t records, Nanoseconds span);

  void lend(const std::uint8_t* buffer);
  /// To be called once its records have been read.
  void take_back(const std::uint8_t* buffer);
  /// Those that were lent before `time`, and are still out.
  std::int64_t out_since(Nanoseconds time) const;

 private:
  static constexpr std::size_t least_records = 8;
  static constexpr std::size_t most_records = 256;  // more would lose too much when the kernels get longer

  std::atomic<std::size_t> records_per_buffer_ = least_records;
  mutable Mutex mutex_;
  std::unordered_map<const std::uint8_t*, Nanoseconds> lent_at_;
};

}  // namespace kprof::record
