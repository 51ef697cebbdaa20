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
  // Without steps, slack reaches to the end of the trace, which no stretch of a recording knows.
  const bool needs_steps = !analysis.step_ends.empty() || analysis.trace.format == "kprof recording";
  if (analysis.is_host_only() || (needs_steps && analysis.step_ends.empty())) return slacks;
  for (const Graph& graph : build_graphs(analysis, ByWindow<bool>(analysis.windows.size()))) {
    const auto ends = analysis.step_ends.find(graph.process);
    if (!needs_steps) find_slack_in(graph, graph.tasks.ids(), graph.tasks.ids().last, true, slacks);
    if (ends == analysis.step_ends.end()) continue;
    TaskId first(0);
    for (auto step = ends->second.begin(); step != ends->second.end(); ++step) {
      const auto next = std::next(step);
      const bool is_last = next == ends->second.end() || !next->second;
      const TaskId end = graph.after(step->first);
      find_slack_in(graph, {std::exchange(first, end), end}, is_last ? end : graph.after(next->first),
                    is_last, slacks);
    }
  }
  for (const LaunchId id : slacks.ids()) {
    if (needs_steps && analysis.call_of(id).step == absent) slacks[id] = absent;
  }
  return slacks;
}

}  // namespace kprof::replay
