#include <algorithm>
#include <map>
#include <queue>

#include "analysis/replay/host_chain.h"
#include "analysis/replay/host_waits.h"
#include "analysis/replay/outline.h"
#include "analysis/replay/streams.h"
#include "analysis/timeline/segments.h"

// Goes through a process's calls in the host's order, and does to the graph what each did to the GPU.

namespace kprof::replay {
namespace {

/// NVIDIA's driver holds so many launches, and calls begin to wait a little sooner.
constexpr std::size_t queue_depth = 1024;
constexpr std::size_t nearly_full = 1000;
/// Where the queue was not full, an edge at one launch in so many is enough to bound the host's lead.
constexpr std::int64_t launches_per_queue_edge = 61;
/// What a launch that waits for room would take by itself.
constexpr Nanoseconds usual_launch_call = 5000;

/// It takes effect at its end, when all that it can have waited for has been launched.
struct Wait : Interval {
  ThreadId thread;
  const ApiCall* call = nullptr;
  Edge awaited{};  ///< Where the call does not tell.
};

Task::Kind kind_of(const Activity& activity, const Launch& launch) {
  if (launch.family == Family::communication) return Task::Kind::collective;
  constexpr std::array kinds{Task::Kind::kernel, Task::Kind::memcpy, Task::Kind::memset, Task::Kind::graph};
  return kinds.at(static_cast<std::size_t>(activity.kind));
}

/// Without GPU work, the thread whose ops take the most time is the host.
ThreadId busiest_thread(const Trace& trace) {
  ById<ThreadId, Total> times(trace.threads.size());
  for (const Activity& row : trace.activities) {
    if (trace.spans[row.span].kind == Span::Kind::op) times[trace.spans[row.span].thread] += row.duration;
  }
  return times.id_of(*std::ranges::max_element(times));
}

class GraphBuilder {
 public:
  GraphBuilder(Graph& graph, const Analysis& analysis, std::span<const Launched> launches)
      : graph_(graph), analysis_(analysis), trace_(analysis.trace), launches_(launches) {
    find_threads();
    find_cuts();
    for (const Dependency& dependency : trace_.dependencies) {
      if (dependency.process == absent || graph.process == absent || dependency.process == graph.process)
        dependencies_.emplace(dependency.correlation, &dependency);
    }
    graph.tasks.reserve(2 * launches.size() + launches.size() / 4);
    graph.edges.reserve(4 * launches.size());
  }

  void run() {
    Nanoseconds begin = launches_.empty() ? max_time : launches_.front().time - 1;
    if (!cuts_.empty()) begin = std::min(begin, *cuts_.begin());
    if (begin == max_time) return;
    host_.emplace(graph_, analysis_, launching_threads_, cuts_, Place{absent, begin});
    gloo_ = find_gloo_work(analysis_, launching_threads_);
    find_waits();
    for (const Launched& each : launches_) {
      catch_up(each.time);
      launch(each);
    }
    catch_up(max_time);
    if (!cuts_.empty() && !launching_threads_.empty()) host_->work_until({absent, *cuts_.rbegin()});
  }

 private:
  /// A thread that only copies is a prefetcher's, and holds nothing up by waiting.
  void find_threads() {
    ThreadId last = absent;
    for (const Launched& each : launches_) {
      const Activity& activity = trace_.activities[each.launch];
      const ApiCall* record = trace_.record_of(activity);
      if (!record || record->thread == last) continue;
      all_threads_.insert(record->thread);
      if (activity.is_transfer()) continue;
      // Some traces give the launch record another thread than its op.
      for (const ThreadId thread :
           {last = record->thread, analysis_.thread_of(analysis_.call_of(each.launch))})
        launching_threads_.insert(thread);
    }
    launching_threads_.erase(absent);
    if (launching_threads_.empty()) launching_threads_ = all_threads_;
    if (graph_.is_host_only) launching_threads_ = {busiest_thread(trace_)};
  }

  void find_cuts() {
    if (const auto ends = analysis_.step_ends.find(graph_.process); ends != analysis_.step_ends.end()) {
      for (const auto& [end, follows] : ends->second) cuts_.insert(end);
    }
    for (const DeviceStep& step : analysis_.steps) {
      if (analysis_.windows[step.window].process != graph_.process) continue;
      cuts_.insert(step.start);
      if (!step.follows && step.start < step.start_on_device) late_starts_.insert(step.start_on_device);
    }
    for (const GraphStep& step : graph_.steps) {
      if (step.number != absent) continue;
      if (graph_.is_host_only) cuts_.insert(step.end);
      if (graph_.is_host_only || step.start >= analysis_.owned.start) cuts_.insert(step.start);
    }
  }

  /// A copy whose work is in the trace comes with that.
  void find_waits() {
    ById<ApiCallId, bool> has_work(trace_.api_calls.size());
    for (const Launched& each : launches_) {
      if (const ApiCallId record = trace_.activities[each.launch].record; record != absent)
        has_work[record] = true;
    }
    for (const ApiCall& call : trace_.api_calls) {
      if (call.kind == ApiCall::Kind::stream_wait && all_threads_.contains(call.thread)) {
        waits_.push({{call.start, call.start}, call.thread, &call});
      } else if (call.always_waits() && !has_work[trace_.api_calls.id_of(call)] &&
                 launching_threads_.contains(call.thread)) {
        waits_.push({{call.start, call.end}, call.thread, &call});
      } else if (waits_for_others(call)) {
        if (const auto wait = wait_beside({call.start, call.end}))
          waits_.push({{std::max(wait->start, call.start), wait->end}, absent, &call});
      }
    }
  }

  const Dependency* dependency_of(const ApiCall& call) const {
    const auto found = dependencies_.find(call.correlation);
    return found == dependencies_.end() ? nullptr : found->second;
  }

  /// An engine's thread that launches nothing waits for each step's result, and the launching one for that.
  bool waits_for_others(const ApiCall& call) const {
    return call.kind >= ApiCall::Kind::stream_sync && call.end - call.start > longest_dispatch &&
           !all_threads_.contains(call.thread) && !launching_threads_.empty() &&
           trace_.process_of(call.thread) == trace_.process_of(*launching_threads_.begin());
  }

  /// The time in which the host waits for another thread's work, if it does.
  std::optional<Interval> wait_beside(Interval work) {
    if (!busy_times_) busy_times_ = busy_times(analysis_, launching_threads_);
    return wait_for_other_thread(*busy_times_, work);
  }

  /// Does what the host did besides launching, until a time.
  void catch_up(Nanoseconds time) {
    for (;;) {
      const Nanoseconds queued = next_gloo_ < gloo_.size() ? gloo_[next_gloo_].queued.time : INT64_MAX;
      const Nanoseconds woken = waits_.empty() ? INT64_MAX : waits_.top().end;
      if (std::min(queued, woken) > time) return;
      if (queued < woken) {
        queue_for_gloo(gloo_[next_gloo_++]);
      } else {
        const Wait next = waits_.top();
        waits_.pop();
        finish(next);
      }
    }
  }

  void finish(const Wait& wait) {
    if (wait.call && wait.call->kind == ApiCall::Kind::stream_wait)
      return streams_.wait_for_event(dependency_of(*wait.call));
    const std::vector<Edge> awaited =
        wait.call ? streams_.awaited_by(*wait.call, dependency_of(*wait.call)) : std::vector{wait.awaited};
    if (awaited.empty()) return;
    host_->work_until({wait.thread, wait.start});
    host_->wait(awaited, {wait.thread, wait.end});
  }

  void queue_for_gloo(const GlooWork& work) {
    const Span& span = trace_.spans[work.span];
    host_->work_until(work.queued);
    const Task task{.start = span.start,
                    .duration = span.end - span.start,
                    .issued = host_->now(),
                    .name = graph_.strings.intern(trace_.name_of(work.span)),
                    .kind = Task::Kind::collective};
    const TaskId id = streams_.add({task,
                                    {false, absent, trace_.threads[span.thread].id},
                                    host_->last(),
                                    {work.queued.time, work.queued.time}});
    if (const auto wait = wait_beside({span.start, span.end}); wait && wait->end > host_->now())
      waits_.push({*wait, work.queued.thread, nullptr, {id, Edge::Kind::event, true}});
  }

  void launch(const Launched& each) {
    const Activity& activity = trace_.activities[each.launch];
    const ApiCall* record = trace_.record_of(activity);
    Submission work{.task = {.start = *activity.start + each.shift,
                             .duration = end_of(activity) - *activity.start,
                             .launch = each.launch,
                             .kind = kind_of(activity, analysis_.launches[each.launch])},
                    .stream = {false, activity.device, activity.stream},
                    .idle_before = each.idle_before,
                    .follows_unseen_work = late_starts_.contains(*activity.start)};
    const bool is_launchers = record && launching_threads_.contains(record->thread);
    const bool blocks = is_launchers && waits_for_copy(*record, work.task, activity.copy);
    const bool is_new_call = record && record != last_record_;
    if (is_new_call) {
      const Nanoseconds handed_over = std::clamp(work.task.start, record->start, record->end);
      launched_ = {blocks ? record->start : handed_over, handed_over};
    }
    if (is_launchers && is_new_call) {
      if (!blocks && !waits_for_room(*record, work))
        host_->work_until({record->thread, launched_.start}, each.launch);
      if (blocks) host_->work_until({record->thread, launched_.start});
    } else if (!is_launchers && !launching_threads_.empty()) {
      host_->work_until({absent, waits_.empty() ? each.time : std::min(each.time, waits_.top().start)});
    }
    work.task.issued = launching_threads_.empty() ? each.time : host_->now();
    if (record) std::tie(work.host, work.launched) = std::pair(host_->last(), launched_);

    const TaskId id = streams_.add(work);
    host_->note_launch(id);
    if (blocks) waits_.push({{record->start, record->end}, record->thread, nullptr, {id, Edge::Kind::sync}});
    if (is_new_call) queue_.push_back(id);
    if (record) last_record_ = record;
  }

  /// A launch into a full queue returns when a kernel has made room.
  bool waits_for_room(const ApiCall& call, const Submission& work) {
    const auto end_of_earlier = [&](std::size_t launches) {
      const bool is_known = trace_.vendor == Vendor::nvidia && queue_.size() >= launches;
      return is_known ? std::optional(graph_.tasks[queue_[queue_.size() - launches]].end()) : std::nullopt;
    };
    const Dependency* recorded = dependency_of(call);
    const bool is_recorded = recorded && recorded->found_queue_full;
    if (is_recorded || end_of_earlier(nearly_full) > call.start) {
      const TaskId maker = streams_.last_done(work.stream, launched_.start);
      if (maker == absent || graph_.tasks[maker].end() <= call.start + usual_launch_call) return false;
      const Nanoseconds after_wait = launched_.start - graph_.tasks[maker].end();
      host_->work_until({call.thread, call.start + std::max<Nanoseconds>(usual_launch_call - after_wait, 0)},
                        work.task.launch);
      host_->wait(std::array{Edge{maker, Edge::Kind::full_queue, !is_recorded}},
                  {call.thread, launched_.start});
      host_->work_until({call.thread, launched_.start}, work.task.launch);
      return true;
    }
    const std::optional<Nanoseconds> room = end_of_earlier(queue_depth);
    if (room && room <= host_->now() && call.correlation % launches_per_queue_edge == 0)
      host_->hold({queue_[queue_.size() - queue_depth], Edge::Kind::full_queue, true});
    return false;
  }

  struct EndsLater {
    bool operator()(const Wait& a, const Wait& b) const {
      return std::tie(a.end, a.start, a.call, a.awaited.from) >
             std::tie(b.end, b.start, b.call, b.awaited.from);
    }
  };

  Graph& graph_;
  const Analysis& analysis_;
  const Trace& trace_;
  std::span<const Launched> launches_;
  std::set<ThreadId> all_threads_;
  std::set<ThreadId> launching_threads_;
  std::set<Nanoseconds> cuts_;
  std::set<Nanoseconds> late_starts_;  // of steps that a device begins after the host, with none before them
  std::unordered_map<std::int64_t, const Dependency*> dependencies_;
  std::optional<HostChain> host_;
  Streams streams_{graph_, trace_};
  std::priority_queue<Wait, std::vector<Wait>, EndsLater> waits_;
  std::vector<GlooWork> gloo_;
  std::size_t next_gloo_ = 0;
  std::optional<std::vector<Interval>> busy_times_;
  std::vector<TaskId> queue_;  // the first task of each launch call so far
  const ApiCall* last_record_ = nullptr;
  Interval launched_{};  // of that call
};

}  // namespace

std::vector<Graph> build_graphs(const Analysis& analysis, const ByWindow<bool>& chosen) {
  using ByProcess = std::map<std::int64_t, std::vector<Launched>>;
  std::vector<Graph> graphs;
  for (const auto& [process, launches] :
       analysis.is_host_only() ? ByProcess{{absent, {}}} : launches_by_process(analysis)) {
    Graph& graph = graphs.emplace_back();
    graph.process = process;
    graph.epoch = analysis.trace.epoch;
    graph.is_host_only = analysis.is_host_only();
    graph.steps = chosen_steps(analysis, chosen, process, launches);
    GraphBuilder(graph, analysis, launches).run();
  }
  return graphs;
}

}  // namespace kprof::replay
