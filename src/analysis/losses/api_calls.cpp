#include "analysis/losses/api_calls.h"

namespace kprof {

CallsOfKind::CallsOfKind(const Trace& trace, ApiCall::Kind kind) : trace_(trace) {
  for (const ApiCall& call : trace.api_calls) {
    if (call.kind == kind) calls_[trace.threads[call.thread].process].push_back({call.start, call.end});
  }
  for (auto& [process, times] : calls_) std::ranges::sort(times, {}, &Interval::start);
}

std::span<const Interval> CallsOfKind::starting(ThreadId thread, Interval bounds) const {
  const auto found = calls_.find(trace_.process_of(thread));
  return found == calls_.end() ? std::span<const Interval>() : starting_in(found->second, bounds);
}

Nanoseconds CallsOfKind::next_return(Place after) const {
  const std::span<const Interval> later = starting(after.thread, {after.time, max_time});
  return later.empty() ? max_time : later.front().end;
}

Nanoseconds CallsOfKind::last_start(Place before) const {
  const std::span<const Interval> earlier = starting(before.thread, {-max_time, before.time});
  return earlier.empty() ? -max_time : earlier.back().start;
}

}  // namespace kprof
