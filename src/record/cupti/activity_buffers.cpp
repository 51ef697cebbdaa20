#include "record/cupti/activity_buffers.h"

#include <algorithm>

namespace kprof::record {

void ActivityBuffers::note_pace(std::size_t records, Nanoseconds span) {
  constexpr Nanoseconds wanted_span = 500'000'000;
  if (span <= 0) return;
  // It shrinks at once, but a few short kernels do not prove that the rest will be short.
  const std::size_t fitting =
      std::min(records * wanted_span / span, std::max(2 * records, records_per_buffer_.load()));
  records_per_buffer_ = std::clamp(fitting, least_records, most_records);
}

void ActivityBuffers::lend(const std::uint8_t* buffer) {
  const std::scoped_lock lock(mutex_);
  lent_at_[buffer] = now();
}

void ActivityBuffers::take_back(const std::uint8_t* buffer) {
  const std::scoped_lock lock(mutex_);
  lent_at_.erase(buffer);
}

std::int64_t ActivityBuffers::out_since(Nanoseconds time) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(lent_at_, [&](const auto& loan) { return loan.second <= time; });
}

}  // namespace kprof::record
