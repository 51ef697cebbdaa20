#include "analysis/attribution/gloo.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>

#include "core/text.h"

namespace kprof {
namespace {

/// "allreduce" for both "c10d::allreduce_" and "gloo:sparse_all_reduce".
std::string collective_in(std::string_view name) {
  name.remove_prefix(name.rfind(':') + 1);
  consume_prefix(name, "sparse_");
  std::string collective(name);
  std::erase(collective, '_');
  return collective;
}

/// Gloo's threads take a process's collectives in the order in which they were queued.
class Queue {
 public:
  Queue(const Trace& trace, const SpanIndex& ops) : trace_(trace), ops_(ops) {}

  void push(SpanId op) { waiting_.push_back(op); }

  SpanId take(SpanId range) {
    const Span& work = ops_[range];
    drop_overdue(work.start);
    busy_until_ = std::max(busy_until_, work.end);
    const std::string collective = collective_in(trace_.name_of(range));
    const auto could_queue = [&](SpanId op) {
      const std::string asked = collective_in(trace_.name_of(op));
      return contains(asked, collective) || (collective == "allreduce" && contains(asked, "reducescatter"));
    };
    if (const auto found = std::ranges::find_if(waiting_, could_queue); found != waiting_.end()) {
      latest_ = *found;
      waiting_.erase(found);
    }
    // A coalesced op queues several.
    return latest_ != absent && could_queue(latest_) ? latest_ : absent;
  }

 private:
  /// The work of an op that idle threads left waiting is not in the trace.
  void drop_overdue(Nanoseconds now) {
    constexpr Nanoseconds longest_delay = 100'000'000;
    constexpr std::size_t longest_queue = 4096;
    while (waiting_.size() > 1 && (now - std::max(ops_[waiting_.front()].end, busy_until_) > longest_delay ||
                                   waiting_.size() > longest_queue))
      waiting_.pop_front();
  }

  const Trace& trace_;
  const SpanIndex& ops_;
  std::deque<SpanId> waiting_;
  SpanId latest_ = absent;
  Nanoseconds busy_until_ = -max_time;
};

/// NCCL and its like describe each of their calls in an op of their own.
bool may_queue_for_gloo(const Trace& trace, const SpanIndex& ops, SpanId op) {
  constexpr std::size_t most_children = 8;
  return ops[op].kind == Span::Kind::op && trace.name_of(op).starts_with("c10d::") &&
         !contains(trace.name_of(op), "monitored_barrier") &&
         std::ranges::none_of(ops.children(op, most_children),
                              [&](SpanId child) { return trace.name_of(child) == "record_param_comms"; });
}

}  // namespace

GlooCalls find_gloo_calls(const Trace& trace, const SpanIndex& ops) {
  std::vector<SpanId> spans;
  for (const SpanId i : trace.spans.ids()) {
    if (is_gloo_work(trace, ops[i]) || may_queue_for_gloo(trace, ops, i)) spans.push_back(i);
  }
  std::ranges::stable_sort(spans, {},
                           [&](SpanId i) { return std::pair(ops[i].start, is_gloo_work(trace, ops[i])); });
  std::map<std::int64_t, Queue> queues;  // by process
  GlooCalls found;
  for (const SpanId i : spans) {
    Queue& queue = queues.try_emplace(trace.threads[ops[i].thread].process, trace, ops).first->second;
    if (!is_gloo_work(trace, ops[i])) {
      queue.push(i);
      continue;
    }
    const SpanId queuer = queue.take(i);
    if (ops[i].kind == Span::Kind::op) continue;  // it is a call of its own
    found.queuers[i] = queuer;
    for (SpanId op = queuer; op != absent; op = ops.parent(op)) found.timed_ops.insert(op);
  }
  return found;
}

}  // namespace kprof
