#pragma once

#include <algorithm>
#include <cstdint>

#include "record/common/clock.h"

namespace kprof::record {

/// Tells the time of `now` for a quarter of the cost, which counts when it is asked twice for each op. It
/// asks `now` several times a millisecond, and goes by the processor's counter in between. For one thread.
class CycleClock {
 public:
  /// It never goes back.
  Nanoseconds read() {
    const std::uint64_t elapsed = ticks() - anchor_.ticks;
    const Nanoseconds time =
        elapsed < reach_ ? anchor_.time + static_cast<Nanoseconds>(elapsed * scaled_period_ >> scale_bits)
                         : set_anchor();
    return last_ = std::max(last_, time);
  }

 private:
  struct Reading {
    std::uint64_t ticks;
    Nanoseconds time;
  };

  static constexpr int scale_bits = 24;
  static constexpr Nanoseconds anchor_period = 200'000;
  static constexpr Nanoseconds rate_period = 10'000'000;
  static constexpr Nanoseconds longest_reading = 250;

  /// Always zero on other processors, where every reading then asks `now`.
  static std::uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }

  [[gnu::noinline]] Nanoseconds set_anchor() {
    const std::uint64_t before = ticks();
    const Nanoseconds time = now();
    const std::uint64_t taken = ticks() - before;
    const Reading reading{before + taken / 2, time};
    // A thread that was interrupted just now cannot tell which tick the time belongs to.
    if (taken > ticks_in(longest_reading) && scaled_period_ != 0) {
      reach_ = 0;
      return time;
    }

    anchor_ = reading;
    if (const Nanoseconds span = time - rate_start_.time; span >= rate_period) {
      const double period =
          static_cast<double>(span) / static_cast<double>(reading.ticks - rate_start_.ticks);
      const bool is_plausible = rate_start_.time != 0 && period > 0.05 && period < 100;
      const auto scaled = is_plausible ? static_cast<std::uint64_t>(period * (1 << scale_bits)) : 0;
      // The rate counts only once two in a row agree, which they do not across a suspend or a move to another
      // machine.
      is_steady_ =
          scaled != 0 && std::max(scaled, scaled_period_) - std::min(scaled, scaled_period_) < scaled / 4096;
      scaled_period_ = scaled;
      rate_start_ = reading;
    }
    reach_ = is_steady_ ? ticks_in(anchor_period) : 0;
    return time;
  }

  std::uint64_t ticks_in(Nanoseconds time) const {
    return scaled_period_ == 0 ? 0 : (static_cast<std::uint64_t>(time) << scale_bits) / scaled_period_;
  }

  Reading anchor_{};
  std::uint64_t reach_ = 0;          // in ticks from the anchor
  std::uint64_t scaled_period_ = 0;  // of a tick, in nanoseconds
  Nanoseconds last_ = 0;
  Reading rate_start_{};
  bool is_steady_ = false;
};

}  // namespace kprof::record
