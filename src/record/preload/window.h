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
  Window::State at(const Moment& moment) {
    const StepRange steps = settings_.steps.value_or(StepRange());
    const bool has_expired =
        settings_.duration && first_opened_ && moment.time - *first_opened_ >= *settings_.duration;
    if (moment.step > steps.last || has_expired) return State::over;

    const bool is_open = moment.step >= steps.first &&
                         (settings_.delay == 0 || moment.time - run_start_ >= settings_.delay) &&
                         (settings_.signal == 0 || moment.signals % 2 == 1) &&
                         (!settings_.cuda_profiler_api || moment.profiler_started);
    if (is_open && !first_opened_) first_opened_ = moment.time;
    return is_open ? State::open : State::closed;
  }

  /// When the clock alone may next change the answer. INT64_MAX if it never will.
  Nanoseconds next_change_after(Nanoseconds time) const {
    if (settings_.delay > 0 && time - run_start_ < settings_.delay) return run_start_ + settings_.delay;
    return settings_.duration && first_opened_ ? *first_opened_ + *settings_.duration : INT64_MAX;
  }

 private:
  Settings settings_;
  Nanoseconds run_start_;
  std::optional<Nanoseconds> first_opened_;
};

}  // namespace kprof::record
