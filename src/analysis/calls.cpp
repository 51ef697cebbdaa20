#include "analysis/calls.h"

#include <numeric>

namespace kprof {

CallTable::CallTable(const Trace& of_trace, ByCall<Call> all_calls, ByLaunch<Launch> all_launches)
    : trace(of_trace),
      calls(std::move(all_calls)),
      launches(std::move(all_launches)),
      launches_by_call_(launches.size()) {
  ByCall<std::uint32_t> starts(calls.size());  // first each call's count, then its place in the list
  for (const Launch& launch : launches) ++starts[launch.call];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  ByCall<std::uint32_t> counts(calls.size());
  for (const LaunchId id : launches.ids()) {
    const CallId of_call = launches[id].call;
    Call& call = calls[of_call];
    const std::span own = std::span(launches_by_call_).subspan(starts[of_call], ++counts[of_call]);
    own.back() = id;
    call.launches = own;
    call.duration = (own.size() == 1 ? 0 : call.duration) + trace.activities[id].duration;
  }
}

CallTable CallTable::regrouped() && {
  std::size_t used = 0;
  ByCall<CallId> new_ids(calls.size(), absent);
  for (Launch& launch : launches) {
    if (new_ids[launch.call] == absent) new_ids[launch.call] = CallId(used++);
    launch.call = new_ids[launch.call];
  }
  // In place, since the calls are much of the peak memory.
  for (const CallId id : calls.ids()) {
    while (new_ids[id] != absent && new_ids[id] != id) {
      const CallId target = new_ids[id];
      std::swap(calls[id], calls[target]);
      std::swap(new_ids[id], new_ids[target]);
    }
  }
  calls.resize(used);
  return {trace, std::move(calls), std::move(launches)};
}

}  // namespace kprof
