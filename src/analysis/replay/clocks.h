#pragma once

#include <span>

#include "analysis/replay/outline.h"

// Profilers convert a device's times to the host's clock, but not always well: kernels then seem to start
// before their launches, or long after them on an idle device, by an offset that may drift. An idle device
// starts work at once, so the least delays of such starts trace that offset:
//
//     delay          ·              ·          · waited for something else
//               ·       ___·___·___---·---
//           ---·---·‾‾‾                        the floor
//                                    time

namespace kprof::replay {

/// Once aligned, the clocks of a host and its devices agree to within this.
inline constexpr Nanoseconds clock_skew = 100'000;
/// From a launch call's start to that of its work, on an idle device.
inline constexpr Nanoseconds usual_launch = 5000;

/// Sets the `shift` of one process's launches, which are in the order of their starts. It changes only where
/// the devices are idle, so queued work keeps its spacing.
void align_clocks(std::span<Launched> launches, const Analysis& analysis);

}  // namespace kprof::replay
