#pragma once

#include <map>
#include <vector>

#include "trace/interval.h"
#include "trace/span_index.h"

namespace kprof {

/// When each process made the API calls of one kind.
class CallsOfKind {
 public:
  CallsOfKind(const Trace& trace, ApiCall::Kind kind) : trace_(trace) {
    for (const ApiCall& call : trace.api_calls) {
      if (call.kind == kind) calls_[trace.process_of(call.thread)].push_back({call.start, call.end});
    }
    for (auto& [process, times] : calls_) std::ranges::sort(times, {}, &Interval::start);
  }

  /// When the first that begins after a place returns. `max_time` if there is none.
  Nanoseconds next_return(Place after) const {
    const std::span<const Interval> later = starting(after.thread, {after.time, max_time});
    return later.empty() ? max_time : later.front().end;
  }
  /// When the last one before a place began. `-max_time` if there is none.
  Nanoseconds last_start(Place before) const {
    const std::span<const Interval> earlier = starting(before.thread, {-max_time, before.time});
    return earlier.empty() ? -max_time : earlier.back().start;
  }

 private:
  std::span<const Interval> starting(ThreadId thread, Interval bounds) const {
    const auto found = calls_.find(trace_.process_of(thread));
    return found == calls_.end() ? std::span<const Interval>() : starting_in(found->second, bounds);
  }

  const Trace& trace_;
  std::map<std::int64_t, std::vector<Interval>> calls_;  // by process, in order
};

}  // namespace kprof
