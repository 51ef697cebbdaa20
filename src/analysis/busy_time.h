#pragma once

#include <span>
#include <vector>

#include "analysis/analysis.h"

namespace kprof {

/// A stretch in which one launch is what keeps a device busy.
struct BusyPiece {
  Nanoseconds start;
  Nanoseconds end;
  Index launch;
};

/// `compute`, `communication` or `copy`.
Use use_of(const Analysis& analysis, Index launch);

/// For an activity that has a start.
inline Nanoseconds end_of(const Activity& activity) {
  return std::min(*activity.start + activity.duration, max_time);
}

/// Gives each instant in which any of the launches runs to just one of them: the first by its use, and among
/// those the first to start. The launches all have starts. They, and the result, are in order of time.
std::vector<BusyPiece> busy_pieces(const Analysis& analysis, std::span<const Index> launches);

}  // namespace kprof
