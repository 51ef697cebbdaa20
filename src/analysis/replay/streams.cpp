#include "analysis/replay/streams.h"

#include <algorithm>
#include <ranges>

#include "analysis/replay/clocks.h"

namespace kprof::replay {
namespace {

// What an edge takes where the trace does not show it, because something else was later.
constexpr Nanoseconds usual_gap = 1000;
constexpr Nanoseconds usual_gap_in_graph = 100;
/// Queued work follows what it waits for within this long.
constexpr Nanoseconds longest_gap = 2000;

// These keep the time for each task constant.
constexpr std::size_t most_recent_streams = 32;
constexpr int most_branches = 8;
constexpr std::size_t most_nodes_searched = 64;

}  // namespace

Streams::Streams(Graph& graph, const Trace& trace) : graph_(graph), trace_(trace) {
  for (const auto& [earlier, later] : trace.graph_edges) earlier_nodes_.emplace(later, earlier);
}

const Activity* Streams::activity_of(const Task& task) const {
  return task.launch == absent ? nullptr : &trace_.activities[task.launch];
}

/// Work that ends before the work ahead of it has run beside that, as a graph's branches do, and gets a lane
/// of its own. Work that only begins early mostly waits, so its task is the rest.
Streams::Stream& Streams::stream_for(Submission& work) {
  const auto fits = [&](const Stream& stream) {
    return stream.tasks.empty() || end_of(stream.tasks.back()) <= work.task.end();
  };
  Stream* stream = nullptr;
  for (int branch = 0; !stream || (!fits(*stream) && branch < most_branches); ++branch)
    stream = &streams_[{work.stream, branch}];
  if (stream->lane == absent) {
    stream->lane = graph_.lanes.add(work.stream);
    if (work.stream.device != absent) devices_.insert(work.stream.device);
    if (work.task.launch != absent) {
      const Stream* first = by_id_.try_emplace(work.stream.id, stream).first->second;
      has_shared_ids_ |= graph_.lanes[first->lane].device != work.stream.device;
    }
  }
  if (!fits(*stream)) stream->tasks.clear();
  if (!stream->tasks.empty()) {
    const Nanoseconds overlap = std::max<Nanoseconds>(end_of(stream->tasks.back()) - work.task.start, 0);
    work.task.start += overlap;
    work.task.duration -= overlap;
  }
  work.task.lane = stream->lane;
  return *stream;
}

TaskId Streams::add(Submission work) {
  Stream& stream = stream_for(work);
  edges_.clear();
  if (!stream.tasks.empty()) edges_.push_back({stream.tasks.back()});
  if (work.host != absent) edges_.push_back({work.host, Edge::Kind::launch});
  if (!graph_.is_host_only) add_waits(work, stream);
  set_lags(work);

  const TaskId id = graph_.add(work.task, edges_);
  stream.tasks.push_back(id);
  if (const Activity* node = activity_of(work.task); node && node->in_graph && !earlier_nodes_.empty())
    latest_of_node_[node->graph_node] = id;
  if (recent_.empty() || recent_.front() != &stream) {
    std::erase(recent_, &stream);
    recent_.resize(std::min(recent_.size(), most_recent_streams - 1));
    recent_.insert(recent_.begin(), &stream);
  }
  unsynchronised_[stream.lane] = &stream;
  return id;
}

/// Without a record, work that may have waited is taken to wait for what last ended on another stream.
void Streams::add_waits(const Submission& work, const Stream& stream) {
  const Nanoseconds start = work.task.start;
  const auto [first, last] = awaited_events_.equal_range(work.stream.id);
  const bool has_record = first != last;
  for (const auto& [waiter, task] : std::ranges::subrange(first, last)) {
    if (task != absent && end_of(task) <= start + longest_gap) edges_.push_back({task, Edge::Kind::event});
  }
  awaited_events_.erase(first, last);

  const Activity* activity = activity_of(work.task);
  const bool is_in_graph = activity && activity->in_graph;
  const bool has_graph_edges = is_in_graph && add_graph_edges(*activity, start);
  const bool borders_graph =
      (std::exchange(last_was_in_graph_, is_in_graph) || is_in_graph) && !has_graph_edges;
  const bool surely_waits =
      std::exchange(has_unknown_wait_, false) || (work.task.kind == Task::Kind::collective && !has_record);
  Nanoseconds late = max_time;
  for (const Edge& edge : edges_) late = std::min(late, lateness(work, edge));
  if (!surely_waits && !borders_graph && late == 0) return;

  const Edge guess{last_done_elsewhere(&stream, start), Edge::Kind::event, true};
  if (guess.from == absent || std::ranges::count(edges_, guess.from, &Edge::from) > 0) return;
  const bool is_news = stream.tasks.empty() || end_of(guess.from) > end_of(stream.tasks.back());
  if (surely_waits || (borders_graph && is_news) || lateness(work, guess) < late) edges_.push_back(guess);
}

/// A path may lead through nodes without work. False if the trace has no edge to the node.
bool Streams::add_graph_edges(const Activity& node, Nanoseconds start) {
  if (!earlier_nodes_.contains(node.graph_node)) return false;
  std::vector<std::int64_t> nodes{node.graph_node};
  for (std::size_t i = 0; i < nodes.size() && i < most_nodes_searched; ++i) {
    const auto [first, last] = earlier_nodes_.equal_range(nodes[i]);
    for (const auto& [later, earlier] : std::ranges::subrange(first, last)) {
      const auto task = latest_of_node_.find(earlier);
      if (task == latest_of_node_.end()) {
        nodes.push_back(earlier);
      } else if (end_of(task->second) <= start + longest_gap) {
        edges_.push_back({task->second, Edge::Kind::event});
      }
    }
  }
  return true;
}

/// How much of the time before the work's start that edge cannot explain.
Nanoseconds Streams::lateness(const Submission& work, const Edge& edge) const {
  const Nanoseconds due = edge.kind == Edge::Kind::launch ? work.launched.start + launch_latency
                                                          : end_of(edge.from) + longest_gap;
  return work.task.start > due ? work.task.start - due : 0;
}

/// The edge that best explains the start gets the lag that was measured. A long time in which the device did
/// nothing, for no known cause, is left out: that is how a replay comes to differ from its trace.
void Streams::set_lags(const Submission& work) {
  if (edges_.empty()) return;
  const Activity* activity = activity_of(work.task);
  for (Edge& edge : edges_) {
    const Nanoseconds gap = activity && activity->in_graph ? usual_gap_in_graph : usual_gap;
    const Nanoseconds due =
        edge.kind == Edge::Kind::launch ? work.launched.start + usual_launch : end_of(edge.from) + gap;
    edge.lag = std::min(due, work.task.start) - end_of(edge.from);
  }
  Edge& latest = *std::ranges::min_element(edges_, {}, [&](const Edge& edge) {
    return std::tuple(lateness(work, edge), edge.kind == Edge::Kind::launch, -end_of(edge.from));
  });
  const Nanoseconds unexplained =
      std::min({lateness(work, latest), work.idle_before,
                work.host == absent ? max_time : work.task.start - work.launched.end});
  if (unexplained > longest_dispatch && work.follows_unseen_work) {
    const Task unseen{.start = work.task.start,
                      .issued = work.task.issued,
                      .lane = work.task.lane,
                      .kind = Task::Kind::kernel};
    edges_.push_back({graph_.add(unseen, {})});
    return;
  }
  latest.lag = work.task.start - end_of(latest.from) - (unexplained > longest_dispatch ? unexplained : 0);
}

void Streams::wait_for_event(const Dependency* recorded) {
  if (!recorded || recorded->record == absent || has_shared_ids_) {
    has_unknown_wait_ = true;
  } else {
    awaited_events_.emplace(recorded->stream, last_launched(recorded->record_stream, recorded->record));
  }
}

std::vector<Edge> Streams::awaited_by(const ApiCall& call, const Dependency* recorded) {
  std::vector<Edge> awaited;
  const auto await = [&](TaskId task, bool is_inferred) {
    if (task != absent) awaited.push_back({task, Edge::Kind::sync, is_inferred});
  };
  const auto is_done = [&](const Stream& stream) {
    return end_of(stream.tasks.back()) <= call.end + clock_skew;
  };
  if (recent_.empty()) return awaited;
  if (has_shared_ids_) recorded = nullptr;
  if (call.kind == ApiCall::Kind::device_sync || call.kind == ApiCall::Kind::free) {
    // With several devices, only the times tell which one the call is for.
    const bool is_for_all = call.kind == ApiCall::Kind::device_sync && devices_.size() == 1;
    std::erase_if(unsynchronised_, [&](const auto& entry) {
      const bool is_awaited =
          is_done(*entry.second) || (is_for_all && graph_.lanes[entry.first].device != absent);
      if (is_awaited) await(entry.second->tasks.back(), false);
      return is_awaited;
    });
  } else if (call.kind == ApiCall::Kind::event_sync && recorded && recorded->record != absent) {
    await(last_launched(recorded->record_stream, recorded->record), false);
  } else if (call.kind == ApiCall::Kind::stream_sync && recorded && recorded->stream != absent) {
    await(last_launched(recorded->stream, call.correlation), false);
  } else {
    const bool is_for_last = call.kind != ApiCall::Kind::event_sync && is_done(*recent_.front());
    if (is_for_last) await(recent_.front()->tasks.back(), true);
    const TaskId latest = last_done_elsewhere(nullptr, call.end);
    if (latest != absent && end_of(latest) > (is_for_last ? end_of(awaited.back().from) : call.start))
      await(latest, true);
  }
  return awaited;
}

TaskId Streams::last_done(const Lane& stream, Nanoseconds time) const {
  const auto known = streams_.find({stream, 0});
  return known == streams_.end() ? absent : last_done(known->second, time);
}

TaskId Streams::last_done(const Stream& stream, Nanoseconds time) const {
  if (end_of(stream.tasks.back()) <= time) return stream.tasks.back();
  const auto later = std::ranges::upper_bound(stream.tasks, time, {}, [&](TaskId id) { return end_of(id); });
  return later == stream.tasks.begin() ? absent : later[-1];
}

TaskId Streams::last_done_elsewhere(const Stream* own, Nanoseconds time) const {
  TaskId latest = absent;
  for (const Stream* stream : recent_) {
    const TaskId task = stream == own ? absent : last_done(*stream, time);
    if (task != absent && (latest == absent || end_of(task) > end_of(latest))) latest = task;
  }
  return latest;
}

/// A profiler that records dependencies numbers calls in order.
TaskId Streams::last_launched(std::int64_t stream, std::int64_t before_call) const {
  const auto known = by_id_.find(stream);
  if (known == by_id_.end()) return absent;
  const std::vector<TaskId>& tasks = known->second->tasks;
  const auto later = std::ranges::partition_point(tasks, [&](TaskId id) {
    const Activity* activity = activity_of(graph_.tasks[id]);
    return !activity || activity->correlation < before_call;
  });
  return later == tasks.begin() ? absent : later[-1];
}

}  // namespace kprof::replay
