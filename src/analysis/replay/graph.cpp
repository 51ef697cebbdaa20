#include "analysis/replay/graph.h"

#include <algorithm>
#include <map>

#include "core/lists.h"
#include "core/per_name.h"

namespace kprof::replay {

TaskId Graph::add(Task task, std::span<const Edge> its_edges) {
  for (const Edge& edge : its_edges) edges.push_back(edge);
  task.edges_end = static_cast<std::int32_t>(edges.size());
  return tasks.add(task);
}

TaskId Graph::after(Nanoseconds time) const {
  return TaskId(std::ranges::upper_bound(tasks, time, {}, &Task::issued) - tasks.begin());
}

void Graph::append(const Graph& stretch) {
  const Interval own{stretch.steps.front().since, stretch.steps.back().end};
  const IdRange<TaskId> own_tasks{stretch.after(own.start), stretch.after(own.end)};
  const PerName<StringId> names(stretch.strings, [&](std::string_view name) { return strings.intern(name); });
  const auto lane_of = [&](LaneId lane) {
    const auto known = std::ranges::find(lanes, stretch.lanes[lane]);
    return known == lanes.end() ? lanes.add(stretch.lanes[lane]) : lanes.id_of(*known);
  };
  const auto own_lanes =
      transformed(stretch.lanes, [&](const Lane& l) { return lane_of(stretch.lanes.id_of(l)); });
  const auto adopted = [&](Task task) {
    task.lane = own_lanes[static_cast<std::size_t>(task.lane)];
    for (StringId* name : {&task.claim, &task.name, &task.kernel}) *name = names[*name];
    return task;
  };

  // A task of the margin is here already, unless it is in no chosen step. Then a stand-in gives its end.
  const auto find_or_stand_in = [&](const Task& task) {
    for (const Task& known : std::ranges::equal_range(tasks, task.issued, {}, &Task::issued)) {
      if (known.end() == task.end() && known.lane == task.lane) return tasks.id_of(known);
    }
    return add({.start = task.end(),
                .issued = own.start + 1,
                .lane = task.lane,
                .kind = task.is_on_host() ? Task::Kind::host : Task::Kind::kernel},
               {});
  };
  std::map<TaskId, TaskId> of_margin;
  for (const TaskId id : own_tasks) {
    for (const Edge& edge : stretch.edges_of(id)) {
      if (edge.from < own_tasks.first)
        cached(of_margin, edge.from, [&] { return find_or_stand_in(adopted(stretch.tasks[edge.from])); });
    }
  }

  const auto shift = std::ssize(tasks) - static_cast<int>(own_tasks.first);
  for (const TaskId id : own_tasks) {
    for (Edge edge : stretch.edges_of(id)) {
      edge.from =
          edge.from < own_tasks.first ? of_margin[edge.from] : TaskId(static_cast<int>(edge.from) + shift);
      edges.push_back(edge);
    }
    add(adopted(stretch.tasks[id]), {});
  }
  for (const HostOp& op : stretch.ops) {
    if (op.end > own.start && op.start < own.end && (ops.empty() || ops.back().end <= op.start))
      ops.push_back({op, names[op.name], own_lanes[static_cast<std::size_t>(op.lane)]});
  }
  for (const GraphStep& step : stretch.steps) {
    if (step.number == absent && !steps.empty()) {
      steps.back().end = step.end;
    } else {
      steps.push_back(step);
    }
  }
}

}  // namespace kprof::replay
