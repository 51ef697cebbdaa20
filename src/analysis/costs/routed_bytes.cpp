#include <algorithm>

#include "analysis/passes.h"

namespace kprof {

void cap_routed_bytes(CallTable& table, const PeaksByDevice& peaks, std::deque<Estimate>& estimates) {
  for (Call& call : table.calls) {
    if (!call.cost() || !call.cost()->is_routed) continue;
    Count excess;
    for (const LaunchId id : call.launches) {
      Launch& launch = table.launches[id];
      if (launch.device == absent || !peaks[launch.device] || !call.is_timed) continue;
      const auto ns = static_cast<double>(table.trace.activities[id].duration - launch.overlap);
      const double most = ns * peaks[launch.device]->peaks.memory;
      if (most >= static_cast<double>(launch.work.bytes.value())) continue;
      const Count possible = static_cast<std::int64_t>(most);
      excess += std::exchange(launch.work.bytes, possible) - possible;
    }
    if (excess == 0) continue;
    Cost cost = *call.cost();
    cost.work.bytes = cost.work.bytes - excess;
    cost.caveat += ", but no more than memory can deliver in its time";
    call.estimate = &estimates.emplace_back(std::move(cost));
  }
}

}  // namespace kprof
