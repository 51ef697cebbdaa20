#include "analysis/busy_time.h"

#include <algorithm>
#include <utility>

namespace kprof {

Use use_of(const Analysis& analysis, Index launch) {
  const Activity::Kind kind = analysis.trace.activities[launch].kind;
  if (analysis.launches[launch].family == Family::communication) return Use::communication;
  return kind == Activity::Kind::memcpy || kind == Activity::Kind::memset ? Use::copy : Use::compute;
}

std::vector<BusyPiece> busy_pieces(const Analysis& analysis, std::span<const Index> launches) {
  std::vector<BusyPiece> taken;
  for (const Use use : {Use::compute, Use::communication, Use::copy}) {
    std::vector<BusyPiece> merged;
    auto next_taken = taken.begin();
    Nanoseconds reached = -max_time;  // all before this has an owner, or never will
    for (const Index launch : launches) {
      if (use_of(analysis, launch) != use) continue;
      const Activity& activity = analysis.trace.activities[launch];
      const Nanoseconds end = end_of(activity);
      reached = std::max(reached, *activity.start);
      for (; next_taken != taken.end() && next_taken->start < end; ++next_taken) {
        if (reached < next_taken->start) merged.push_back({reached, next_taken->start, launch});
        merged.push_back(*next_taken);
        reached = std::max(reached, next_taken->end);
      }
      if (reached < end) merged.push_back({std::exchange(reached, end), end, launch});
    }
    merged.insert(merged.end(), next_taken, taken.end());
    taken = std::move(merged);
  }
  return taken;
}

}  // namespace kprof
