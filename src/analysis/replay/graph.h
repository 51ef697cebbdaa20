#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/analysis.h"

// One process's work as tasks, each of which starts as soon as its edges let it:
//
//     host       [ dispatch ][ dispatch ][ host ]· · · · · · · · · ·[ host ][ data ]
//                           ↓ launch    ↓ launch                    ↑ sync
//     stream 7               [  kernel  ]→[  kernel  ]              ↑
//                                                    ↓ event        ↑
//     stream 20                                       [ collective ]
//
// The launching threads are one chain, since they take turns: the main thread stands still while autograd's
// runs. Waiting is no task; it is what is left between two. Tasks are in the order in which the host issued
// them, and an edge only ever comes from an earlier task, so there can be no cycle. docs/what-if.md has the
// rules.

namespace kprof::replay {

struct Task;
using TaskId = Id<Task>;
template <typename Item>
using ByTask = ById<TaskId, Item>;
using LaneId = Id<struct Lane>;

/// A thread or a stream.
struct Lane {
  bool is_host = false;
  std::int64_t device = absent;  ///< Absent for a thread, and for gloo's, which are taken as streams.
  std::int64_t id = absent;

  friend std::strong_ordering operator<=>(const Lane&, const Lane&) = default;
};

struct Task {
  enum class Kind : std::uint8_t {
    dispatch,   ///< From one launch of a step to the next, as a CUDA graph would spare the host.
    host,       ///< Any other short time.
    own_code,   ///< A long time...
    slow_call,  ///< ...unless one op or API call takes most of it.
    data,
    // On a device.
    kernel,
    collective,
    memcpy,
    memset,
    graph,
  };

  Nanoseconds start = 0;
  Nanoseconds duration = 0;
  Nanoseconds issued = 0;    ///< The host's time when it is in the graph. It tells the step.
  double user_factor = 1;    ///< What the user's changes multiply its time by.
  LaunchId launch = absent;  ///< Its own, or on the host the one that it leads up to.
  LaneId lane;
  std::int32_t edges_end = 0;
  StringId claim{};  ///< The advice's id for what claims that launch.
  // From `label`.
  StringId name{};  ///< The op, else the kernel. On the host, for its time outside ops.
  StringId kernel{};
  float efficiency = 0;
  Kind kind = Kind::host;

  Nanoseconds end() const { return start + duration; }
  bool is_on_host() const { return kind < Kind::kernel; }
};

struct Edge {
  enum class Kind : std::uint8_t {
    order,  ///< Within the host's chain, or a stream.
    launch,
    event,       ///< A wait for another stream, or for gloo.
    sync,        ///< The host waits for a device.
    full_queue,  ///< The host waits for room to launch.
    workers,     ///< A loader's workers take this long to have the next batch.
  };

  TaskId from;
  Kind kind = Kind::order;
  bool is_inferred = false;
  Nanoseconds lag = 0;  ///< From the end of that task. Clocks that disagree can make it negative.
};

/// An outermost op of a launching thread.
struct HostOp : Interval {
  StringId name;
  LaneId lane;
};

/// A step that per-step figures rest on. Without a number, it stands for a whole trace.
struct GraphStep : Interval {
  std::int64_t number = absent;
  Nanoseconds since = 0;  ///< The end of the step before.
  Nanoseconds start_on_device = 0;
  bool follows = false;  ///< See `DeviceStep`.
};

struct Graph {
  std::int64_t process = absent;
  bool is_host_only = false;
  Nanoseconds epoch = 0;  ///< As in the trace.
  ByTask<Task> tasks;
  std::vector<Edge> edges;
  ById<LaneId, Lane> lanes;
  std::vector<GraphStep> steps;
  std::map<std::string, StringId> claims;  ///< The ids that tasks have.
  std::vector<HostOp> ops;                 ///< From `label`, in order and without overlaps.
  StringPool strings;

  TaskId add(Task task, std::span<const Edge> its_edges);
  std::span<const Edge> edges_of(TaskId task) const {
    const auto place = static_cast<std::size_t>(task);
    return {edges.data() + (place == 0 ? 0 : tasks[TaskId(place - 1)].edges_end),
            edges.data() + tasks[task].edges_end};
  }
  /// The first task that was issued later.
  TaskId after(Nanoseconds time) const;

  /// Adds the steps of a later stretch of the same recording, without its margins.
  void append(const Graph& stretch);
};

inline TaskId before(TaskId task) { return TaskId(static_cast<int>(task) - 1); }

/// One for each process that has timed work. Their steps are those of the chosen windows.
std::vector<Graph> build_graphs(const Analysis& analysis, const ByWindow<bool>& chosen);

/// The outermost ops of the graph's threads, with the trace's ids for their names.
std::vector<HostOp> host_ops(const Graph& graph, const Analysis& analysis);

/// Fills in what only people need: names, efficiencies and the host's ops.
void label(Graph& graph, const Analysis& analysis);

/// How much longer each launch could take without delaying the end of the next step, or of its own if none
/// follows. `absent` where that is unknown.
ByLaunch<Nanoseconds> find_slack(const Analysis& analysis);

}  // namespace kprof::replay
