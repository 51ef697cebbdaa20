#include "analysis/calls.h"

namespace kprof {

CallTable::CallTable(const Trace& of_trace, ByCall<Call> all_calls, ByLaunch<Launch> all_launches)
    : trace(of_trace),
      calls(std::move(all_calls)),
      launches(std::move(all_launches)),
      launches_by_call_(launches.size()) {
  ByCall<std::uint32_t> next_slot(calls.size());  // first each call's count, then where its next launch goes
  for (const Launch& launch : launches) ++next_slot[launch.call];
  std::uint32_t slot = 0;
  for (const CallId id : calls.ids()) {
    calls[id].launches = std::span(launches_by_call_).subspan(slot, next_slot[id]);
    calls[id].duration = 0;
    slot += std::exchange(next_slot[id], slot);
  }
  for (const LaunchId id : launches.ids()) {
    launches_by_call_[next_slot[launches[id].call]++] = id;
    calls[launches[id].call].duration += trace.activities[id].duration;
  }
}

}  // namespace kprof
