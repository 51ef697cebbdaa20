#pragma once

#include <map>
#include <vector>

#include "trace/interval.h"
#include "trace/span_index.h"

namespace kprof {

/// When each process made the API calls of one kind.
class CallsOfKind {
 public:
  CallsOfKind(const Trace& trace, ApiCall::Kind kind);

  /// When the first that begins after a place returns. `max_time` if there is none.
  Nanoseconds next_return(Place after) const;
  /// When the last one before a place began. `-max_time` if there is none.
  Nanoseconds last_start(Place before) const;

 private:
  std::span<const Interval> starting(ThreadId thread, Interval bounds) const;

  const Trace& trace_;
  std::map<std::int64_t, std::vector<Interval>> calls_;  // by process, in order
};

}  // namespace kprof
