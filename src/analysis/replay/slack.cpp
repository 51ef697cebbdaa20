#include <algorithm>
#include <ranges>

#include "analysis/replay/graph.h"

namespace kprof::replay {
namespace {

/// Goes back from the end of `horizon`. A task has the least slack of those that wait for it, and as much
/// more as they start later than it makes them.
void find_slack_in(const Graph& graph, IdRange<TaskId> own, TaskId horizon, bool is_last,
                   ByLaunch<Nanoseconds>& slacks) {
  const auto tasks = std::span(graph.tasks)
                         .first(static_cast<std::size_t>(horizon))
                         .subspan(static_cast<std::size_t>(own.first));
  Nanoseconds end = -max_time;
  for (const Task& task : tasks) {
    if (is_last || !task.is_on_host()) end = std::max(end, task.end());
  }
  std::vector<double> slack;
  slack.reserve(tasks.size());
  for (const Task& task : tasks)
    slack.push_back(static_cast<double>(task.is_on_host() && !is_last ? max_time : end - task.end()));
  const auto slack_of = [&](TaskId id) -> double& {
    return slack[static_cast<int>(id) - static_cast<int>(own.first)];
  };

  for (TaskId id = before(horizon); id >= own.first; id = before(id)) {
    const Task& task = graph.tasks[id];
    for (const Edge& edge : graph.edges_of(id)) {
      if (edge.from < own.first) continue;
      const double room =
          static_cast<double>(task.start - graph.tasks[edge.from].end()) - static_cast<double>(edge.lag);
      slack_of(edge.from) = std::min(slack_of(edge.from), slack_of(id) + std::max(room, 0.0));
    }
    if (id < own.last && !task.is_on_host() && task.launch != absent)
      slacks[task.launch] = static_cast<Nanoseconds>(std::min(slack_of(id), static_cast<double>(max_time)));
  }
}

}  // namespace

ByLaunch<Nanoseconds> find_slack(const Analysis& analysis) {
  ByLaunch<Nanoseconds> slacks(analysis.launches.size(), absent);
  // Without steps, slack reaches to the end of the trace, which no stretch knows.
  if (analysis.is_host_only() || (analysis.trace.excerpt && analysis.step_ends.empty())) return slacks;
  for (const Graph& graph : build_graphs(analysis, ByWindow<bool>(analysis.windows.size()))) {
    std::vector<TaskId> bounds{TaskId(0)};
    if (const auto ends = analysis.step_ends.find(graph.process); ends != analysis.step_ends.end()) {
      for (const Nanoseconds end : ends->second) bounds.push_back(graph.after(end));
    }
    const auto rest = std::span(graph.tasks).subspan(static_cast<std::size_t>(bounds.back()));
    if (!std::ranges::all_of(rest, &Task::is_on_host)) bounds.push_back(graph.tasks.ids().last);
    for (std::size_t i = 1; i < bounds.size(); ++i) {
      const bool is_last = i + 1 == bounds.size();
      find_slack_in(graph, {bounds[i - 1], bounds[i]}, bounds[is_last ? i : i + 1], is_last, slacks);
    }
  }
  return slacks;
}

}  // namespace kprof::replay
