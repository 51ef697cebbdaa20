#pragma once

#include <map>
#include <set>

#include "trace/span_index.h"

namespace kprof {

/// The ranges that mark training steps. A step covers every thread of its process, since the backward pass
/// runs on another than the one that marks it.
class Steps {
 public:
  struct Step {
    Nanoseconds start;
    Nanoseconds end;
    std::int64_t number;
  };

  /// The profiler's own steps go before any others. A range that is named like a step but lies inside one, as
  /// a micro-batch does, is none.
  explicit Steps(const Trace& trace);

  bool is_step(Index span) const { return spans_.contains(span); }
  /// Null outside any step.
  const Step* at(std::int64_t process, Nanoseconds time) const;

 private:
  std::map<std::pair<std::int64_t, Nanoseconds>, Step> steps_;  // by process and start
  std::set<Index> spans_;
};

}  // namespace kprof
