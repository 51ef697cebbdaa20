#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "analysis/replay/graph.h"

namespace kprof::replay {

/// Turns the host's time into tasks, from one launch or wait to the next. Times that have passed are ignored.
class HostChain {
 public:
  /// A task ends at each of `cuts`, unless the host is waiting then.
  HostChain(Graph& graph, const Analysis& analysis, const std::set<ThreadId>& threads,
            const std::set<Nanoseconds>& cuts, Place begin);

  TaskId last() const { return last_; }
  Nanoseconds now() const { return now_; }

  void work_until(Place place, LaunchId launch = absent);
  /// The host waits for those tasks, and is back from that at `place`.
  void wait(std::span<const Edge> awaited, Place place);
  /// The host's next task cannot start before that one has ended.
  void hold(Edge edge) { held_.push_back(edge); }
  /// Tells it of each task for a device, for the waits that no call shows.
  void note_launch(TaskId task);

 private:
  struct Load : Interval {
    bool has_workers;
    bool waits_for_them = false;
  };

  void find_loads(const std::set<ThreadId>& threads);
  void load_until(const Load& load, Place place);
  bool waits_unseen(Nanoseconds until) const;
  Task::Kind kind_of_work(Place end) const;
  void add(Task::Kind kind, Place end, LaunchId launch = absent);

  Graph& graph_;
  const Analysis& analysis_;
  const std::set<Nanoseconds>& cuts_;
  std::set<Nanoseconds>::const_iterator next_cut_;
  std::vector<Load> loads_;
  std::size_t next_load_ = 0;
  std::vector<Interval> slow_calls_;
  ById<ThreadId, LaneId> lanes_;
  LaneId lane_{0};  // of the last task
  std::vector<Edge> held_;
  TaskId last_ = absent;
  TaskId last_to_end_ = absent;  // on the devices
  TaskId last_wait_for_workers_ = absent;
  Nanoseconds now_;
  bool has_just_launched_ = false;
};

}  // namespace kprof::replay
