#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/replay/graph.h"

namespace kprof::replay {

/// Work for a stream, and when the host asked for it.
struct Submission {
  Task task;
  Lane stream;
  TaskId host = absent;         ///< The host's last task before that. Absent if the trace lacks the launch.
  Interval launched{};          ///< It is handed over at some time in this.
  Nanoseconds idle_before = 0;  ///< How long its whole device had nothing to do.
  bool follows_unseen_work =
      false;  ///< The device is taken to have been busy from before the trace until then.
};

/// Adds the devices' tasks in the order of their launches, and knows what the host can be waiting for.
class Streams {
 public:
  Streams(Graph& graph, const Trace& trace);

  TaskId add(Submission work);
  /// A stream is made to wait for an event. Without the profiler's record, it is that of the next launch.
  void wait_for_event(const Dependency* recorded);

  /// What a sync or a free waits for.
  std::vector<Edge> awaited_by(const ApiCall& call, const Dependency* recorded);
  /// The last task of a stream to end by a time.
  TaskId last_done(const Lane& stream, Nanoseconds time) const;

 private:
  struct Stream {
    LaneId lane;
    std::vector<TaskId> tasks;  ///< Their ends rise.
  };

  Stream& stream_for(Submission& work);
  TaskId last_done(const Stream& stream, Nanoseconds time) const;
  TaskId last_done_elsewhere(const Stream* own, Nanoseconds time) const;
  TaskId last_launched(std::int64_t stream, std::int64_t before_call) const;
  bool add_graph_edges(const Activity& node, Nanoseconds start);
  void add_waits(const Submission& work, const Stream& stream);
  Nanoseconds lateness(const Submission& work, const Edge& edge) const;
  void set_lags(const Submission& work);
  const Activity* activity_of(const Task& task) const;
  Nanoseconds end_of(TaskId task) const { return graph_.tasks[task].end(); }

  Graph& graph_;
  const Trace& trace_;
  std::map<std::pair<Lane, int>, Stream> streams_;  // with the branch
  std::map<std::int64_t, const Stream*> by_id_;
  bool has_shared_ids_ = false;  // among devices, so that a record does not tell which stream it means
  std::set<std::int64_t> devices_;
  std::vector<Stream*> recent_;  // the last used first
  std::map<LaneId, const Stream*> unsynchronised_;
  std::multimap<std::int64_t, TaskId> awaited_events_;  // by the stream that waits
  bool has_unknown_wait_ = false;
  bool last_was_in_graph_ = false;
  std::unordered_multimap<std::int64_t, std::int64_t> earlier_nodes_;
  std::unordered_map<std::int64_t, TaskId> latest_of_node_;
  std::vector<Edge> edges_;  // of the task that is being added
};

}  // namespace kprof::replay
