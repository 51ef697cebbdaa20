#include "analysis/training_loop.h"

#include "analysis/backward_links.h"
#include "core/step_label.h"

namespace kprof {

void join_overlaps(std::vector<Interval>& intervals) {
  std::ranges::sort(intervals, {}, &Interval::start);
  std::vector<Interval> joined;
  for (const Interval& next : intervals) {
    if (joined.empty() || joined.back().end <= next.start) joined.push_back(next);
    joined.back().end = std::max(joined.back().end, next.end);
  }
  intervals = std::move(joined);
}

TrainingLoops::TrainingLoops(const Trace& trace, const OpTree& ops)
    : forward_ops_(link_nodes_to_forward_ops(trace, ops)), is_differentiated_(trace.spans.size()) {
  for (const Index op : forward_ops_) {
    if (op != absent) is_differentiated_[ops.outermost(op)] = true;
  }
  std::vector<TrainingLoop*> of_thread;
  for (Index thread = 0; thread < std::ssize(trace.threads); ++thread)
    of_thread.emplace_back(&loops_[trace.threads[thread].process])->threads.push_back(thread);

  const auto loop_with = [&](const auto& record) -> TrainingLoop& {
    TrainingLoop& loop = *of_thread[record.thread];
    loop.lifetime = {std::min(loop.lifetime.start, record.start), std::max(loop.lifetime.end, record.end)};
    return loop;
  };
  for (const ApiCall& call : trace.api_calls) {
    TrainingLoop& loop = loop_with(call);
    if (call.launches_graph()) loop.replays.push_back({call.start, call.end});
  }
  const PerName<bool> updates(trace.strings, is_optimizer_step);
  for (Index i = 0; i < std::ssize(trace.spans); ++i) {
    const Span& span = ops[i];
    TrainingLoop& loop = loop_with(span);
    if (span.kind == Span::Kind::range && updates[span.name]) {
      loop.updates.push_back({span.start, span.end});
    } else if (span.kind == Span::Kind::op && ops.is_node(i)) {
      loop.backward.push_back({span.start, span.end});
    } else if (is_differentiated_[i]) {
      loop.forward.push_back({span.start, span.end});
    }
  }
  for (auto& [process, loop] : loops_) {
    for (std::vector<Interval>* list : {&loop.forward, &loop.backward, &loop.updates, &loop.replays})
      join_overlaps(*list);
  }
}

}  // namespace kprof
