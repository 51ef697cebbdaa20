#include "analysis/timeline/busy_time.h"

#include <algorithm>
#include <utility>

namespace kprof {

Use use_of(const CallTable& table, LaunchId launch) {
  if (table.launches[launch].family == Family::communication) return Use::communication;
  return table.trace.activities[launch].is_transfer() ? Use::copy : Use::compute;
}

std::vector<BusyPiece> busy_pieces(const CallTable& table, const Gpu& gpu) {
  std::vector<BusyPiece> taken;
  for (const Use use : {Use::compute, Use::communication, Use::copy}) {
    std::vector<BusyPiece> merged;
    auto next_taken = taken.begin();
    Nanoseconds reached = -max_time;  // all before this has an owner, or never will
    for (const auto& [launch, step] : gpu.runs) {
      if (use_of(table, launch) != use) continue;
      const Activity& activity = table.trace.activities[launch];
      const Nanoseconds end = end_of(activity);
      reached = std::max(reached, *activity.start);
      for (; next_taken != taken.end() && next_taken->start < end; ++next_taken) {
        if (reached < next_taken->start) merged.push_back({{reached, next_taken->start}, launch});
        merged.push_back(*next_taken);
        reached = std::max(reached, next_taken->end);
      }
      if (reached < end) merged.push_back({{std::exchange(reached, end), end}, launch});
    }
    merged.insert(merged.end(), next_taken, taken.end());
    taken = std::move(merged);
  }
  return taken;
}

}  // namespace kprof
