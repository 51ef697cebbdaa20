#include <map>

#include "analysis/passes.h"

// From compute capability 9.0, a kernel may begin before the one ahead of it in its stream has ended. It then
// mostly waits, so the time in common is the earlier one's.

namespace kprof {

Overlaps find_overlaps(const CallTable& table) {
  const Trace& trace = table.trace;
  Overlaps overlaps;
  std::map<std::array<std::int64_t, 4>, Nanoseconds> ends;  // by stream
  auto stream = ends.end();
  for (const LaunchId id : table.launches.ids()) {
    const Activity& a = trace.activities[id];
    if (a.kind != Activity::Kind::kernel || !a.start || a.stream == absent || table.launches[id].is_garbled)
      continue;
    // Merged files may give several processes' streams one id.
    const std::array key{a.process, trace.process_of(table.call_of(id).place.thread), a.device, a.stream};
    if (stream == ends.end() || stream->first != key) stream = ends.try_emplace(key, -max_time).first;
    const Nanoseconds end = *a.start + a.duration;
    // One that ends first has run beside the other, as a graph's branches do.
    if (end <= stream->second) continue;
    const Nanoseconds reached = std::exchange(stream->second, end);
    if (reached <= *a.start) continue;
    overlaps.launches.resize(table.launches.size());
    overlaps.calls.resize(table.calls.size());
    overlaps.launches[id].overlap = reached - *a.start;
    overlaps.calls[table.launches[id].call].overlap += reached - *a.start;
  }
  return overlaps;
}

}  // namespace kprof
