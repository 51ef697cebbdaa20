#pragma once

#include <cstdint>
#include <optional>

#include "record/common/settings.h"

namespace kprof::record {

/// Decides which part of a run is recorded. It is open while every condition that the user gave holds.
class Window {
 public:
  enum class State : std::uint8_t { closed, open, over };

  struct Moment {
    Nanoseconds time = 0;
    std::int64_t step = 0;
    unsigned signals = 0;           ///< How many have arrived.
    bool profiler_started = false;  ///< Between cudaProfilerStart and cudaProfilerStop.
  };

  Window(Settings settings, Nanoseconds run_start) : settings_(std::move(settings)), run_start_(run_start) {}

  /// The first moment at which it answers `open` starts the duration.
  State at(const Moment& moment);

 private:
  Settings settings_;
  Nanoseconds run_start_;
  std::optional<Nanoseconds> first_opened_;
};

}  // namespace kprof::record
