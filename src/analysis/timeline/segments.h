#pragma once

#include <map>
#include <vector>

#include "analysis/steps/steps.h"

namespace kprof {

/// One device, as one process sees it.
struct Gpu {
  /// A launch whose times are known, with the step that made it, or null.
  struct Run {
    LaunchId launch;
    const Step* step;
  };

  std::int64_t process = absent;
  std::int64_t device = absent;
  std::vector<Run> runs;  ///< In order of time.
  /// From the first start to the last end of each step's runs. Every step that launched anything is here.
  std::map<const Step*, Interval> work;
};

/// A piece of a device's time that belongs to one step, or to none if that is null.
struct Segment : Interval {
  const Step* step = nullptr;
  bool follows = false;  ///< See `DeviceStep`. Work outside steps may come between.
};

/// Gives each step its time on the device, in order and without overlaps. The host runs ahead of the GPU, so
/// the host's marks alone will not do:
///
///     host       [ step 1 ][ step 2 ]                   [ step 3 ]
///     GPU           [ work of 1  ][ work of 2  ]           [ work of 3 ]
///     segments   [       1       ][     2      ][           3          ]
///
/// A step has the device from when the host has begun it and earlier work is done, until both the host and
/// its own work are done. It also gets an empty pause since the step before, as a loop has while it fetches
/// the next batch. Work outside steps gets segments of its own between them.
std::vector<Segment> cut_into_segments(const CallTable& table, const Gpu& gpu);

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
