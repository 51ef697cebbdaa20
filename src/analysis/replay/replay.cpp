#include "analysis/replay/replay.h"

#include <algorithm>
#include <ranges>

namespace kprof::replay {
namespace {

Side side_of(const Task& task) { return task.is_on_host() ? host : device; }

double between(Nanoseconds from, Nanoseconds to) { return static_cast<double>(to - from); }

/// As in the timeline, a pause in which the devices do nothing belongs to the step after it.
Nanoseconds start_of_lone(const GraphStep& step) {
  return step.start_on_device < step.start ? step.since : step.start;
}

/// A step up to its last launch, or on the CPU to its end. Nothing if it has no such task.
std::optional<Run> ending_of(const Graph& graph, const GraphStep& step, bool is_alone) {
  const TaskId first = graph.after(is_alone ? start_of_lone(step) : step.since);
  Run run{.tasks = {first, graph.after(step.end)},
          .last_step = first,
          .out = {-max_time, -max_time},
          .number = step.number,
          .is_alone = is_alone};
  const auto is_after_last_launch = [&] { return graph.tasks[before(run.tasks.last)].is_on_host(); };
  if (!graph.is_host_only && (!is_alone || step.number == absent)) {
    while (first < run.tasks.last && is_after_last_launch()) run.tasks.last = before(run.tasks.last);
  }
  if (run.tasks.last <= first) return std::nullopt;
  for (const TaskId id : run.tasks) {
    const Task& task = graph.tasks[id];
    run.out[side_of(task)] = std::max(run.out[side_of(task)], task.end());
    if (task.is_on_host()) run.host_exit = id;
  }
  if (graph.is_host_only) run.out[device] = run.out[host];
  if (run.out[device] == -max_time) return std::nullopt;
  if (run.host_exit == absent) run.out[host] = step.start;
  return run;
}

std::string_view name_of_lag(Edge::Kind kind, bool is_on_host) {
  if (is_on_host) return "return to the host";
  return kind == Edge::Kind::launch ? "from launch to start" : "between kernels";
}

}  // namespace

double Scenario::factor_of(const Task& task) const {
  double factor = by_kind[static_cast<std::size_t>(task.kind)] * (has_user_factors ? task.user_factor : 1);
  if (const auto claim = static_cast<std::size_t>(task.claim); claim < by_claim.size())
    factor *= by_claim[claim][task.is_on_host() ? 1 : 0];
  return factor;
}

double Scenario::lag_of(const Edge& edge) const {
  const auto lag = static_cast<double>(edge.lag);
  if (edge.kind == Edge::Kind::workers)
    return by_kind[static_cast<std::size_t>(Task::Kind::data)] > 0 ? lag * workers_pace : never;
  return drops_syncs && edge.kind == Edge::Kind::sync ? never : lag;
}

double Run::measured() const {
  return between(in[device], is_alone ? std::max(out[host], out[device]) : out[device]);
}

void Run::extend(const Run& next) {
  Run whole = next;
  whole.tasks.first = tasks.first;
  whole.in = in;
  whole.steps += steps;
  *this = whole;
}

std::vector<Run> single_steps(const Graph& graph) {
  const auto follows = [&](std::size_t i) {
    return i > 0 && i < graph.steps.size() && graph.steps[i].follows &&
           graph.steps[i - 1].number == graph.steps[i].number - 1;
  };
  std::vector<Run> runs;
  std::optional<Run> previous;
  for (std::size_t i = 0; i < graph.steps.size(); ++i) {
    const bool is_alone = !follows(i) && !follows(i + 1);
    std::optional<Run> run = ending_of(graph, graph.steps[i], is_alone);
    if (run && is_alone) {
      const Nanoseconds start = start_of_lone(graph.steps[i]);
      run->in = {start, std::max(start, graph.steps[i].start_on_device)};
      runs.push_back(*run);
    } else if (run && previous && follows(i)) {
      std::tie(run->tasks.first, run->in) = std::pair(previous->tasks.last, previous->out);
      runs.push_back(*run);
    }
    previous = run;
  }
  return runs;
}

double Passage::time() const {
  const auto reaching = [&](Side to) { return std::max(from[host][to] - lead, from[device][to]); };
  return is_alone ? std::max(reaching(device), reaching(host)) : reaching(device);
}

/// Nothing shows how a lone step would overlap the next, except that the host must keep up.
std::vector<std::pair<Side, Side>> Passage::critical_cycle() const {
  const double crossing = is_alone ? std::max(from[host][device] - lead, from[device][host])
                                   : (from[host][device] + from[device][host]) / 2;
  if (from[host][host] >= std::max(from[device][device], crossing)) return {{host, host}};
  if (from[device][device] >= crossing) return {{device, device}};
  if (!is_alone) return {{host, device}, {device, host}};
  return {from[device][host] == crossing ? std::pair(device, host) : std::pair(host, device)};
}

double Passage::period() const {
  const auto cycle = critical_cycle();
  double sum = 0;
  for (const auto& [a, b] : cycle) sum += from[a][b] - (is_alone && a == host && b == device ? lead : 0);
  return std::max(sum / static_cast<double>(cycle.size()), 0.0);
}

Replay::Replay(const Graph& graph, const Run& run, const Scenario& scenario)
    : graph_(graph), run_(run), scenario_(scenario) {
  ends_.reserve(run.size());
  for (const TaskId id : run.tasks) {
    const Task& task = graph.tasks[id];
    Sides start{never, never};
    const std::span<const Edge> edges = graph.edges_of(id);
    if (edges.empty()) start[side_of(task)] = between(run.in[host], task.start);
    for (const Edge& edge : edges) {
      const Sides end = end_of(edge.from);
      const double lag = scenario.lag_of(edge);
      start = {std::max(start[host], end[host] + lag), std::max(start[device], end[device] + lag)};
    }
    double duration = static_cast<double>(task.duration) * scenario.factor_of(task);
    if (scenario.is_in_background(task)) background_ += std::exchange(duration, 0);
    ends_.push_back({start[host] + duration, start[device] + duration});
  }

  passage_ = {.lead = between(run.in[host], run.in[device]), .is_alone = run.is_alone};
  for (const Side from : {host, device}) {
    for (const Side to : {host, device}) {
      const TaskId last = exit(to, from);
      passage_.from[from][to] =
          last == absent ? never : end_of(last)[from] - (from == device ? passage_.lead : 0);
    }
  }
  passage_.from[host][host] = std::max(passage_.from[host][host], background_);
}

Sides Replay::end_of(TaskId task) const {
  if (task >= run_.tasks.first) return ends_[static_cast<int>(task) - static_cast<int>(run_.tasks.first)];
  Sides end{never, never};
  end[side_of(graph_.tasks[task])] = between(run_.in[host], graph_.tasks[task].end());
  return end;
}

double Replay::end_of(TaskId task, std::optional<Side> from) const {
  const Sides end = end_of(task);
  return from ? end[*from] : std::max(end[host], end[device]);
}

TaskId Replay::exit(Side to, std::optional<Side> from) const {
  if (to == host || graph_.is_host_only) return run_.host_exit;
  TaskId last = absent;
  for (const TaskId id : IdRange<TaskId>{run_.last_step, run_.tasks.last}) {
    if (!graph_.tasks[id].is_on_host() && (last == absent || end_of(id, from) >= end_of(last, from)))
      last = id;
  }
  return last;
}

std::vector<PathStep> Replay::path(Side from, Side to) const {
  std::vector<PathStep> path;
  for (TaskId task = exit(to, from); task != absent && end_of(task, from) != never;
       task = earlier(path.back()))
    path.push_back(step_to(task, from));
  trim_to_run(path);
  return path;
}

/// Of edges that tie, the first counts: a wait comes before the host's own order.
PathStep Replay::step_to(TaskId task, std::optional<Side> from) const {
  const Task& own = graph_.tasks[task];
  const auto ready = [&](const Edge& edge) { return end_of(edge.from, from) + scenario_.lag_of(edge); };
  const std::span<const Edge> edges = graph_.edges_of(task);
  PathStep step{.task = task,
                .edge = edges.empty() ? nullptr : &*std::ranges::max_element(edges, {}, ready),
                .duration = scenario_.is_in_background(own)
                                ? 0
                                : static_cast<double>(own.duration) * scenario_.factor_of(own)};
  const Side side = side_of(step.edge ? graph_.tasks[step.edge->from] : own);
  step.lag = earlier(step) != absent
                 ? scenario_.lag_of(*step.edge)
                 : end_of(task, from) - step.duration - between(run_.in[host], run_.in[side]);
  return step;
}

void trim_to_run(std::vector<PathStep>& path) {
  while (!path.empty() && path.back().lag < 0) {
    PathStep& first = path.back();
    first.duration += std::exchange(first.lag, 0);
    if (first.duration >= 0 || path.size() == 1) return;
    path[path.size() - 2].lag += first.duration;
    path.pop_back();
  }
}

std::string_view name_of(Task::Kind kind) {
  return std::array{"host",   "host",       "host",   "host",   "data",
                    "kernel", "collective", "memcpy", "memset", "graph"}[static_cast<std::size_t>(kind)];
}

void add_path(PathTimes& times, const Graph& graph, std::span<const PathStep> path, double weight) {
  std::map<std::pair<std::string_view, StringId>, double> by_id;
  std::map<std::string_view, double> lags;
  for (const auto& [id, edge, lag, duration] : path) {
    const Task& task = graph.tasks[id];
    const std::string_view kind = name_of(task.kind);
    if (edge && edge->kind == Edge::Kind::workers) {
      by_id[{kind, task.name}] += lag;
    } else if (lag != 0) {
      lags[name_of_lag(edge ? edge->kind : Edge::Kind::order, task.is_on_host())] += lag;
    }
    if (duration == 0 || task.duration == 0) continue;
    Nanoseconds rest = task.duration;
    const double scale = duration / static_cast<double>(task.duration);
    for (auto op = std::ranges::upper_bound(graph.ops, task.start, {}, &HostOp::end);
         task.kind < Task::Kind::data && op != graph.ops.end() && op->start < task.end(); ++op) {
      const Nanoseconds common = std::min(op->end, task.end()) - std::max(op->start, task.start);
      by_id[{kind, op->name}] += scale * static_cast<double>(common);
      rest -= common;
    }
    if (rest > 0) by_id[{kind, task.name}] += scale * static_cast<double>(rest);
  }
  for (const auto& [key, time] : by_id) {
    const bool is_nameless = key.first == "host" && key.second == StringId::empty;
    times[{std::string(key.first), std::string(is_nameless ? "outside ops" : graph.strings[key.second])}] +=
        weight * time;
  }
  for (const auto& [name, time] : lags) times[{"latency", std::string(name)}] += weight * time;
}

}  // namespace kprof::replay
