#pragma once

#include <span>
#include <vector>

#include "analysis/op_tree.h"
#include "analysis/wall_time.h"
#include "trace/interval.h"

// What the program was doing at each event of an allocator. Traces tell that by spans, and snapshots by
// stacks.

namespace kprof {

class Steps;
class TrainingLoops;

struct EventContext : Caller {
  SpanId op_span = absent;
  SpanId module_call = absent;
  std::int64_t step = absent;
  Phase phase = Phase::none;
};

struct BackwardPass : Interval {
  std::int64_t step = absent;
};

struct EventContexts {
  std::vector<EventContext> of_events;  ///< That of a free may have only its op and its step.
  // In order of time.
  std::vector<BackwardPass> backward_passes;
  std::vector<Interval> updates;
  Nanoseconds end_of_set_up = max_time;
};

/// The events are those of one allocator, in order. `is_set_up` says that an earlier stretch ran the model.
EventContexts contexts_by_spans(std::span<const MemoryEvent> events, const Trace& trace, const OpTree& ops,
                                const TrainingLoops& loops, const Steps& steps, bool is_set_up);
EventContexts contexts_by_stacks(std::span<const MemoryEvent> events, const Trace& trace);

}  // namespace kprof
