#include "tests/record/fake/fake_buffers.h"

#include <utility>

#include "tests/record/fake/fake_cupti.h"

namespace fake {

void Buffers::add(Record record, CUpti_BuffersCallbackRequestFunc request) {
  // As in CUPTI, the client is asked on the thread that launches, with a lock held.
  const std::scoped_lock lock(mutex_);
  const auto has_room = [&](const Buffer& buffer) {
    return buffer.filled + record.bytes.size() <= buffer.size &&
           (buffer.max_records == 0 || buffer.records.size() < buffer.max_records);
  };
  if (buffers_.empty() || !has_room(buffers_.back())) {
    Buffer& buffer = buffers_.emplace_back();
    request(&buffer.memory, &buffer.size, &buffer.max_records);
    require(buffer.memory != nullptr && reinterpret_cast<std::uintptr_t>(buffer.memory) % 8 == 0,
            "a buffer must be aligned");
    require(has_room(buffer), "a buffer must hold a record");
  }
  buffers_.back().filled += record.bytes.size();
  buffers_.back().records.push_back(std::move(record));
}

std::vector<Buffers::Buffer> Buffers::flush(std::uint64_t now, bool is_forced) {
  const std::scoped_lock lock(mutex_);
  std::vector<Buffer> due;
  for (Buffer& buffer : std::exchange(buffers_, {})) {
    bool is_complete = true;
    for (Record& record : buffer.records) {
      const bool is_late = record.flushes_to_wait-- > 0 && !is_forced;
      is_complete = is_complete && !is_late && record.complete_at <= now;
    }
    (is_complete || is_forced ? due : buffers_).push_back(std::move(buffer));
  }
  return due;
}

}  // namespace fake
