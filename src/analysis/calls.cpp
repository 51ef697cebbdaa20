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
  ByCall<Call> used;
  ByCall<CallId> new_ids(calls.size(), absent);
  for (Launch& launch : launches) {
    if (new_ids[launch.call] == absent) new_ids[launch.call] = used.add(calls[launch.call]);
    launch.call = new_ids[launch.call];
  }
  calls = {};
  return {trace, std::move(used), std::move(launches)};
}

}  // namespace kprof
