#include "analysis/steps/training_loop.h"

#include "analysis/attribution/backward_links.h"
#include "core/step_label.h"

namespace kprof {

TrainingLoops::TrainingLoops(const Trace& trace, const OpTree& ops)
    : forward_ops_(link_nodes_to_forward_ops(trace, ops)), is_differentiated_(trace.spans.size()) {
  for (const SpanId op : forward_ops_) {
    if (op != absent) is_differentiated_[ops.outermost(op)] = true;
  }
  ById<ThreadId, TrainingLoop*> of_thread;
  for (const ThreadId thread : trace.threads.ids())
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
  for (const SpanId i : trace.spans.ids()) {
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
    loop.trains_elsewhere = trace.excerpt && (trace.excerpt->has_updates || trace.excerpt->has_backward);
    for (auto* list : {&loop.forward, &loop.backward, &loop.updates, &loop.replays}) join_overlaps(*list);
  }
}

}  // namespace kprof
