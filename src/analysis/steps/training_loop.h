#pragma once

#include <map>
#include <vector>

#include "analysis/op_tree.h"
#include "trace/interval.h"

namespace kprof {

/// When a process trained. Each list is in order of time, and covers all its threads.
struct TrainingLoop {
  Interval lifetime{max_time, -max_time};  ///< Of all its records.
  std::vector<ThreadId> threads;
  std::vector<Interval> forward;   ///< Outermost ops that were later differentiated.
  std::vector<Interval> backward;  ///< Outermost autograd nodes.
  std::vector<Interval> updates;   ///< Outermost ranges of `Optimizer.step`.
  std::vector<Interval> replays;   ///< Launches of graphs, which may train with no op to show it.

  bool trains_elsewhere = false;  ///< In another part of the recording.

  bool trains() const { return trains_elsewhere || !backward.empty() || !updates.empty(); }
};

class TrainingLoops {
 public:
  TrainingLoops(const Trace& trace, const OpTree& ops);

  const std::map<std::int64_t, TrainingLoop>& by_process() const { return loops_; }
  /// By span, as `link_nodes_to_forward_ops` gives them.
  const BySpan<SpanId>& forward_ops() const { return forward_ops_; }
  /// Does an autograd node belong to this outermost op, or to one inside it?
  bool is_differentiated(SpanId op) const { return is_differentiated_[op]; }

 private:
  BySpan<SpanId> forward_ops_;
  BySpan<bool> is_differentiated_;
  std::map<std::int64_t, TrainingLoop> loops_;
};

}  // namespace kprof
