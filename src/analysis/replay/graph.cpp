#include "analysis/replay/graph.h"

#include <algorithm>
#include <map>

#include "core/lists.h"
#include "core/per_name.h"

namespace kprof::replay {
namespace {

class Appender {
 public:
  Appender(Graph& whole, const Graph& stretch) : whole_(whole), stretch_(stretch) {
    for (const Lane& lane : stretch.lanes) {
      const auto known = std::ranges::find(whole.lanes, lane);
      lanes_.push_back(known == whole.lanes.end() ? whole.lanes.add(lane) : whole.lanes.id_of(*known));
    }
  }

  void add_tasks() {
    const IdRange<TaskId> own{stretch_.after(time_.start), stretch_.after(time_.end)};
    std::map<TaskId, TaskId> of_margin;
    for (const TaskId id : own) {
      for (const Edge& edge : stretch_.edges_of(id)) {
        if (edge.from < own.first)
          cached(of_margin, edge.from, [&] { return find_or_stand_in(adopted(edge.from)); });
      }
    }
    const auto shift = std::ssize(whole_.tasks) - static_cast<int>(own.first);
    for (const TaskId id : own) {
      for (Edge edge : stretch_.edges_of(id)) {
        edge.from =
            edge.from < own.first ? of_margin[edge.from] : TaskId(static_cast<int>(edge.from) + shift);
        whole_.edges.push_back(edge);
      }
      whole_.add(adopted(id), {});
    }
  }

  void add_the_rest() {
    for (const auto& [claim, id] : stretch_.claims) whole_.claims[claim] = names_[id];
    for (const HostOp& op : stretch_.ops) {
      const bool is_new = whole_.ops.empty() || whole_.ops.back().end <= op.start;
      if (is_new && op.end > time_.start && op.start < time_.end)
        whole_.ops.push_back({op, names_[op.name], lanes_[op.lane]});
    }
    for (const GraphStep& step : stretch_.steps) {
      if (step.number != absent || whole_.steps.empty()) whole_.steps.push_back(step);
      whole_.steps.back().end = step.end;
    }
  }

 private:
  Task adopted(TaskId id) const {
    Task task = stretch_.tasks[id];
    task.lane = lanes_[task.lane];
    for (StringId* name : {&task.claim, &task.name, &task.kernel}) *name = names_[*name];
    return task;
  }

  /// A task of the margin is there already, unless it is in no chosen step. Then a stand-in gives its end.
  TaskId find_or_stand_in(const Task& task) {
    for (const Task& known : std::ranges::equal_range(whole_.tasks, task.issued, {}, &Task::issued)) {
      if (known.end() == task.end() && known.lane == task.lane) return whole_.tasks.id_of(known);
    }
    return whole_.add({.start = task.end(),
                       .issued = time_.start + 1,
                       .lane = task.lane,
                       .kind = task.is_on_host() ? Task::Kind::host : Task::Kind::kernel},
                      {});
  }

  Graph& whole_;
  const Graph& stretch_;
  const Interval time_{stretch_.steps.front().since, stretch_.steps.back().end};
  const PerName<StringId> names_{stretch_.strings,
                                 [this](std::string_view name) { return whole_.strings.intern(name); }};
  ById<LaneId, LaneId> lanes_;
};

}  // namespace

TaskId Graph::add(Task task, std::span<const Edge> its_edges) {
  for (const Edge& edge : its_edges) edges.push_back(edge);
  task.edges_end = static_cast<std::int32_t>(edges.size());
  return tasks.add(task);
}

TaskId Graph::after(Nanoseconds time) const {
  return TaskId(std::ranges::upper_bound(tasks, time, {}, &Task::issued) - tasks.begin());
}

void Graph::append(const Graph& stretch) {
  Appender appender(*this, stretch);
  appender.add_tasks();
  appender.add_the_rest();
}

}  // namespace kprof::replay
