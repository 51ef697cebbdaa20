#pragma once

#include <vector>

#include "analysis/timeline/segments.h"

namespace kprof {

/// A time in which one launch is what keeps a device busy.
struct BusyPiece : Interval {
  LaunchId launch;
};

/// `compute`, `communication` or `copy`.
Use use_of(const CallTable& table, LaunchId launch);

/// For an activity that has a start.
inline Nanoseconds end_of(const Activity& activity) {
  return std::min(*activity.start + activity.duration, max_time);
}

/// Gives each instant in which any launch runs to just one of them: the first by its use, and among those the
/// first to start. The result is in order of time.
///
///     all-reduce   [.........................]
///     GEMM               [........]
///     pieces       [ AR ][  GEMM  ][   AR    ]
std::vector<BusyPiece> busy_pieces(const CallTable& table, const Gpu& gpu);

}  // namespace kprof
