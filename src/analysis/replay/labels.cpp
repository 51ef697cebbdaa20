#include <algorithm>
#include <map>

#include "analysis/replay/graph.h"
#include "analysis/steps/range_names.h"
#include "core/autograd.h"
#include "core/per_name.h"

namespace kprof::replay {
namespace {

ById<LaneId, ThreadId> threads_of(const Graph& graph, const Trace& trace) {
  std::map<std::int64_t, ThreadId> by_id;
  for (const ThreadId id : trace.threads.ids()) {
    const Thread& thread = trace.threads[id];
    if (!thread.is_copied() && (graph.process == absent || thread.process == graph.process))
      by_id.emplace(thread.id, id);
  }
  ById<LaneId, ThreadId> threads;
  for (const Lane& lane : graph.lanes)
    threads.push_back(lane.is_host && by_id.contains(lane.id) ? by_id[lane.id] : absent);
  return threads;
}

/// Names the host's time outside ops.
class HostNamer {
 public:
  HostNamer(const Graph& graph, const Analysis& analysis)
      : analysis_(analysis), threads_(threads_of(graph, analysis.trace)) {
    for (const ApiCall& call : analysis.trace.api_calls) {
      if (call.always_waits() || call.end - call.start > longest_dispatch / 2)
        calls_[{call.thread, call.end}] = &call;
    }
  }

  /// The loader, else the API call, line or range that it is in.
  StringId name_of(const Task& task) const {
    const Place middle{threads_[task.lane], task.start + task.duration / 2};
    if (task.kind == Task::Kind::data) {
      for (const ThreadId thread : threads_) {
        const auto is_loader = [&](SpanId id) { return is_loader_[spans_[id].name]; };
        if (const StringId name = around(Span::Kind::range, {thread, middle.time}, is_loader);
            name != StringId::empty)
          return name;
      }
    }
    const auto call = calls_.lower_bound({middle.thread, middle.time});
    if (call != calls_.end() && call->first.first == middle.thread && call->second->start <= middle.time)
      return call->second->name;
    const auto covers = [&](SpanId id) {
      const Nanoseconds common =
          std::min(spans_[id].end, task.end()) - std::max(spans_[id].start, task.start);
      return common >= task.duration / 4 * 3 && !analysis_.step_ranges.contains(id);
    };
    const StringId line =
        task.kind == Task::Kind::own_code ? around(Span::Kind::frame, middle, covers) : StringId();
    return line != StringId::empty ? line : around(Span::Kind::range, middle, covers);
  }

 private:
  StringId around(Span::Kind kind, Place place, auto fits) const {
    SpanId span = spans_.innermost(kind, place);
    while (span != absent && !fits(span)) span = spans_.parent(span);
    return span == absent ? StringId::empty : spans_[span].name;
  }

  const Analysis& analysis_;
  const SpanIndex& spans_ = *analysis_.spans;
  const ById<LaneId, ThreadId> threads_;
  const PerName<bool> is_loader_{analysis_.trace.strings, loads_data};
  std::map<std::pair<ThreadId, Nanoseconds>, const ApiCall*> calls_;  // by thread and end
};

}  // namespace

std::vector<HostOp> host_ops(const Graph& graph, const Analysis& analysis) {
  const SpanIndex& spans = *analysis.spans;
  const ById<LaneId, ThreadId> threads = threads_of(graph, analysis.trace);
  std::vector<HostOp> all;
  for (const LaneId lane : threads.ids()) {
    for (const SpanId id : spans.in_order(Span::Kind::op, threads[lane])) {
      if (spans.parent(id) == absent) all.push_back({{spans[id].start, spans[id].end}, spans[id].name, lane});
    }
  }
  std::ranges::stable_sort(all, {}, &HostOp::start);
  // Of two that overlap, the earlier has handed over to the later.
  for (std::size_t i = 1; i < all.size(); ++i) all[i - 1].end = std::min(all[i - 1].end, all[i].start);
  return all;
}

void label(Graph& graph, const Analysis& analysis) {
  const PerName<StringId> own(analysis.trace.strings, [&](std::string_view name) {
    consume_prefix(name, autograd_engine_prefix);
    return graph.strings.intern(name);
  });
  graph.ops = host_ops(graph, analysis);
  for (HostOp& op : graph.ops) op.name = own[op.name];
  const HostNamer host(graph, analysis);
  for (Task& task : graph.tasks) {
    if (task.is_on_host()) {
      task.name = own[host.name_of(task)];
    } else if (task.launch != absent) {
      const Call& call = analysis.call_of(task.launch);
      task.kernel = own[analysis.trace.activities[task.launch].name];
      task.name = call.has_own_op() ? own[call.op_name] : task.kernel;
      if (call.roofline && call.running_time() > 0)
        task.efficiency =
            static_cast<float>(call.roofline->limit_ns() / static_cast<double>(call.running_time()));
    }
  }
}

}  // namespace kprof::replay
