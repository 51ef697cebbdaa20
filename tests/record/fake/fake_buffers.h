#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace fake {

/// The buffers that the stand-in has asked its client for. A record takes its place in one when its work is
/// launched, and is complete only later (cupti_activity.h, cuptiActivityFlushAll).
class Buffers {
 public:
  struct Record {
    std::string bytes;
    std::uint64_t complete_at = 0;  ///< On the stand-in's own clock.
    int flushes_to_wait = 0;
  };

  struct Buffer {
    std::uint8_t* memory = nullptr;
    std::size_t size = 0;
    std::size_t max_records = 0;
    std::size_t filled = 0;
    std::vector<Record> records;
  };

  void add(Record record, CUpti_BuffersCallbackRequestFunc request);

  /// Takes the buffers whose records are all complete, full or not. A forced flush takes every one.
  std::vector<Buffer> flush(std::uint64_t now, bool is_forced);

 private:
  std::mutex mutex_;
  std::vector<Buffer> buffers_;  // the last one takes new records
};

}  // namespace fake
