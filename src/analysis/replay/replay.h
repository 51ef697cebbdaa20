#pragma once

#include <array>
#include <compare>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/replay/graph.h"
#include "core/merge.h"

// The host and its devices work side by side, each at a step of its own, so the time that a few steps take
// depends on how far ahead the host was at first. That would not last, so a prediction must not rest on it.
// The replay therefore keeps apart the longest path from where the host was and that from where the devices
// were, each to where both end up. Over many such runs, the time of one is the greatest mean of a cycle:
//
//     host      in ──────────→ out          period = max(host to host,
//                    ╲    ↗                              device to device,
//                    ╱    ↘                              (host to device + device to host) / 2)
//     device    in ──────────→ out
//
// No path gets longer when a task gets shorter, so neither does the period.

namespace kprof::replay {

inline constexpr double never = -std::numeric_limits<double>::infinity();

/// What is to be different in a replay.
struct Scenario {
  std::array<double, static_cast<std::size_t>(Task::Kind::graph) + 1> by_kind{1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  /// By `Task::claim`: for the launch, and for the host's time that leads up to it. It may be shorter.
  std::vector<std::array<double, 2>> by_claim;
  bool has_user_factors = false;
  bool drops_syncs = false;
  double workers_pace = 1;         ///< The factor for `Edge::Kind::workers`.
  bool overlaps_own_code = false;  ///< That runs in a thread of its own.

  double& operator[](Task::Kind kind) { return by_kind[static_cast<std::size_t>(kind)]; }
  double factor_of(const Task& task) const;
  bool is_in_background(const Task& task) const {
    return overlaps_own_code && task.kind == Task::Kind::own_code;
  }
  /// `never` for an edge that is gone.
  double lag_of(const Edge& edge) const;
};

enum Side : std::uint8_t { host, device };
/// A time for each side.
using Sides = std::array<double, 2>;

/// One step or several in a row, from the last launch of the step before. A step with none before it is
/// taken from its own start to its end, on the host and on the devices.
struct Run {
  IdRange<TaskId> tasks;
  TaskId last_step;  ///< Where the tasks of its last step begin.
  TaskId host_exit;
  std::array<Nanoseconds, 2> in;   ///< Where each side was measured to be before it...
  std::array<Nanoseconds, 2> out;  ///< ...and after it.
  std::int64_t number = absent;    ///< Of its last step.
  std::int64_t steps = 1;
  bool is_alone = false;

  std::size_t size() const {
    return static_cast<std::size_t>(tasks.last) - static_cast<std::size_t>(tasks.first);
  }
  double measured() const;
  bool is_followed_by(const Run& next) const {
    return !is_alone && !next.is_alone && tasks.last == next.tasks.first;
  }
  void extend(const Run& next);
};

/// A run for each of the graph's steps, except those that only mark where the next begins.
std::vector<Run> single_steps(const Graph& graph);

/// The longest paths through a run.
struct Passage {
  std::array<Sides, 2> from;  ///< `from[a][b]` is from where side `a` was, to where side `b` ends up.
  double lead = 0;            ///< How far the host was ahead at first.
  bool is_alone = false;

  /// Starting as it was measured to.
  double time() const;
  /// The paths whose mean is the period, each from one side to another.
  std::vector<std::pair<Side, Side>> critical_cycle() const;
  double period() const;
};

/// A part of a critical path.
struct PathStep {
  TaskId task;
  const Edge* edge;  ///< That it waited for. Null if it has none.
  double lag = 0;
  double duration = 0;
};

class Replay {
 public:
  Replay(const Graph& graph, const Run& run, const Scenario& scenario);

  const Passage& passage() const { return passage_; }
  /// The longest path to a side's end, from the last task back.
  std::vector<PathStep> path(Side from, Side to) const;
  /// The end of the longest path to a task, from a side or from either. Where the path enters the run, the
  /// lag counts from that side's start.
  PathStep step_to(TaskId task, std::optional<Side> from = std::nullopt) const;
  /// The task before that on the path, or `absent` if that is before the run.
  TaskId earlier(const PathStep& step) const {
    return step.edge && step.edge->from >= run_.tasks.first ? step.edge->from : absent;
  }
  TaskId exit(Side to, std::optional<Side> from = std::nullopt) const;
  /// Is the thread of the host's own code what takes the longest?
  bool is_bound_by_background() const { return background_ > 0 && background_ >= passage_.period(); }

 private:
  Sides end_of(TaskId task) const;
  double end_of(TaskId task, std::optional<Side> from) const;

  const Graph& graph_;
  const Run run_;
  const Scenario& scenario_;
  std::vector<Sides> ends_;  // from the host's start of the run, by the side that the path comes from
  double background_ = 0;
  Passage passage_;
};

/// What the critical path's rows are told apart by.
struct PathName {
  std::string kind;
  std::string name;
  KPROF_FIELDS(kind, name)

  friend std::strong_ordering operator<=>(const PathName&, const PathName&) = default;
};
using PathTimes = std::map<PathName, double>;

std::string_view name_of(Task::Kind kind);

/// A stream may begin a run while another is still at the step before. This takes that time off the path.
void trim_to_run(std::vector<PathStep>& path);

/// Adds a path's time by name, multiplied by `weight`. The host's time goes to the ops that it was spent in.
void add_path(PathTimes& times, const Graph& graph, std::span<const PathStep> path, double weight = 1);

}  // namespace kprof::replay
