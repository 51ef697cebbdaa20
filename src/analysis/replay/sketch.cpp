#include "analysis/replay/sketch.h"

#include <algorithm>
#include <map>

#include "core/lists.h"

namespace kprof::replay {
namespace {

/// A time, as it follows from some ports: what it would be if each alone were as measured.
class Terms {
 public:
  /// One that comes to have more than half of so many becomes a row, and so one port.
  static constexpr int capacity = 12;

  Terms() = default;
  Terms(std::int32_t port, double time) : size_(1) { terms_.front() = {port, time}; }

  bool is_large() const { return size_ > capacity / 2; }
  /// Each launch takes on the host's terms, so those must leave room.
  bool is_large_for_host() const { return size_ > capacity / 4; }
  auto begin() const { return terms_.begin(); }
  auto end() const { return terms_.begin() + size_; }

  /// Neither may be large.
  void take_later(const Terms& other, double lag) {
    for (const auto& [port, time] : other) {
      auto* const own = std::ranges::find(terms_.begin(), terms_.begin() + size_, port, &Term::port);
      if (own == end()) terms_[size_++] = {port, never};
      own->time = std::max(own->time, time + lag);
    }
  }

 private:
  struct Term {
    std::int32_t port;
    double time;
  };
  std::array<Term, capacity> terms_{};
  int size_ = 0;
};

class Sketcher {
 public:
  Sketcher(const Graph& graph, const Run& step, const Scenario& scenario)
      : graph_(graph), step_(step), scenario_(scenario) {}

  Sketch run() && {
    ends_.reserve(step_.size());
    double background = 0;
    std::array<Terms, 2> exits;
    std::map<LaneId, std::size_t> last_of_streams;
    for (const TaskId id : step_.tasks) {
      const Task& task = graph_.tasks[id];
      const Terms start = start_of(id);
      const double factor = scenario_.factor_of(task);
      Terms& end = ends_.emplace_back();
      if (task.kind == Task::Kind::collective) {
        sketch_.rows.push_back(static_cast<std::int32_t>(sketch_.row_ends.size()));
        sketch_.factors.push_back(factor);
        end = {add_row(start, time_of(task.start)), time_of(task.end())};
      } else {
        double duration = static_cast<double>(task.duration) * factor;
        if (scenario_.is_in_background(task)) background += std::exchange(duration, 0);
        end.take_later(start, duration);
        if (task.is_on_host() && end.is_large_for_host()) end = {add_row(end, 0), 0};
      }
      if (id == step_.host_exit) exits[host] = end;
      if (id >= step_.last_step && !task.is_on_host()) last_of_streams[task.lane] = ends_.size() - 1;
    }
    for (const auto& [lane, last] : last_of_streams) take_later(exits[device], ends_[last], 0);
    take_later(exits[host], {host, background}, 0);
    if (graph_.is_host_only) exits[device] = exits[host];
    for (const Side side : {host, device}) add_row(exits[side], time_of(step_.out[side]));
    return std::move(sketch_);
  }

 private:
  double time_of(Nanoseconds time) const { return static_cast<double>(time - step_.in[host]); }

  Terms start_of(TaskId id) {
    const auto as_measured = [&](const Task& task, Nanoseconds time) {
      return Terms(task.is_on_host() ? host : device, time_of(time));
    };
    if (graph_.edges_of(id).empty()) return as_measured(graph_.tasks[id], graph_.tasks[id].start);
    Terms start;
    for (const Edge& edge : graph_.edges_of(id)) {
      const double lag = scenario_.lag_of(edge);
      if (lag == never || (edge.kind == Edge::Kind::full_queue && !takes_queue_edge())) continue;
      const int place = static_cast<int>(edge.from) - static_cast<int>(step_.tasks.first);
      const Task& earlier = graph_.tasks[edge.from];
      take_later(start, place < 0 ? as_measured(earlier, earlier.end()) : ends_[place], lag);
    }
    return start;
  }

  /// Each can make a row, and a few are enough to bound the host's lead.
  bool takes_queue_edge() {
    constexpr std::size_t most = 8;
    if (ends_.size() < next_queue_edge_) return false;
    next_queue_edge_ = ends_.size() + step_.size() / most;
    return true;
  }

  void take_later(Terms& terms, const Terms& other, double lag) {
    terms.take_later(other, lag);
    if (terms.is_large()) terms = {add_row(terms, 0), 0};
  }

  /// Gives its port.
  std::int32_t add_row(const Terms& terms, double measured) {
    for (const auto& [port, time] : terms) {
      sketch_.ports.push_back(port);
      sketch_.offsets.push_back(time - measured);
    }
    sketch_.row_ends.push_back(static_cast<std::int32_t>(sketch_.ports.size()));
    return Sketch::first_row_port + static_cast<std::int32_t>(sketch_.row_ends.size()) - 1;
  }

  const Graph& graph_;
  const Run& step_;
  const Scenario& scenario_;
  std::vector<Terms> ends_;
  std::size_t next_queue_edge_ = 0;
  Sketch sketch_;
};

std::vector<TaskId> collectives_in(const Graph& graph, const Run& run) {
  std::vector<TaskId> found;
  for (const TaskId id : run.tasks) {
    if (graph.tasks[id].kind == Task::Kind::collective) found.push_back(id);
  }
  return found;
}

/// The paths to the collectives and to the step's end form trees. Each branch of those is one leg.
class LegFinder {
 public:
  LegFinder(const Graph& graph, const Run& step, const Replay& replay, SharedStep& shared)
      : graph_(graph), step_(step), replay_(replay), shared_(shared) {}

  void run(const std::vector<TaskId>& collectives) {
    const std::array exits{replay_.exit(host), replay_.exit(device)};
    for (const TaskId collective : collectives) ports_[collective];
    std::vector<bool> is_visited(step_.size());
    const auto go_back_from = [&](TaskId task) {
      for (; task != absent; task = replay_.earlier(replay_.step_to(task))) {
        const int place = static_cast<int>(task) - static_cast<int>(step_.tasks.first);
        if (is_visited[place]) return void(ports_[task]);
        is_visited[place] = true;
      }
    };
    for (const TaskId collective : collectives) go_back_from(collective);
    for (const TaskId exit : exits) {
      if (exit != absent) ports_[exit];
      go_back_from(exit);
    }
    for (auto& [task, port] : ports_) port = add_leg_to(task);
    for (const TaskId exit : exits) shared_.legs.push_back({.from = exit == absent ? host : ports_[exit]});
  }

 private:
  /// Gives its port.
  std::int32_t add_leg_to(TaskId end) {
    std::vector<PathStep> path{replay_.step_to(end)};
    TaskId earlier = replay_.earlier(path.back());
    for (; earlier != absent && !ports_.contains(earlier); earlier = replay_.earlier(path.back()))
      path.push_back(replay_.step_to(earlier));
    const Task& first = graph_.tasks[path.back().edge ? path.back().edge->from : path.back().task];
    const std::int32_t side = first.is_on_host() ? host : device;
    Leg& leg = shared_.legs.emplace_back(earlier == absent ? side : ports_.at(earlier));
    if (graph_.tasks[end].kind == Task::Kind::collective) {
      leg.collective = collectives_++;
      add(leg, {"collective", std::string(graph_.strings[graph_.tasks[end].name])}, 0);
      path.front().duration = 0;
    }
    if (earlier == absent) trim_to_run(path);
    PathTimes times;
    add_path(times, graph_, path);
    for (const auto& [name, time] : times) add(leg, name, time);
    return Sketch::first_row_port + static_cast<std::int32_t>(shared_.legs.size()) - 1;
  }

  void add(Leg& leg, const PathName& name, double time) {
    leg.names.push_back(cached(places_, name, [&] {
      shared_.names.push_back(name);
      return static_cast<std::int32_t>(places_.size());
    }));
    leg.times.push_back(time);
  }

  const Graph& graph_;
  const Run& step_;
  const Replay& replay_;
  SharedStep& shared_;
  std::map<TaskId, std::int32_t> ports_;  // of the legs, by the task that each ends with
  std::map<PathName, std::int32_t> places_;
  std::int32_t collectives_ = 0;
};

}  // namespace

bool Sketch::is_sound(std::size_t collectives) const {
  if (row_ends.size() < 2 || ports.size() != offsets.size() || rows.size() != collectives ||
      factors.size() != collectives || std::ranges::adjacent_find(rows, std::greater_equal()) != rows.end() ||
      (!rows.empty() && (rows.front() < 0 || rows.back() >= std::ssize(row_ends) - 2)))
    return false;
  std::int32_t term = 0;
  for (std::int32_t port = first_row_port; const std::int32_t end : row_ends) {
    if (end < term || end > std::ssize(ports)) return false;
    for (; term < end; ++term) {
      if (ports[term] < 0 || ports[term] >= port) return false;
    }
    ++port;
  }
  return true;
}

bool SharedStep::is_sound() const {
  const auto is_name = [&](std::int32_t name) { return name >= 0 && name < std::ssize(names); };
  std::int32_t collectives = 0;
  for (std::int32_t port = Sketch::first_row_port; const Leg& leg : legs) {
    if (leg.from < 0 || leg.from >= port++ || leg.names.size() != leg.times.size() ||
        !std::ranges::all_of(leg.names, is_name) ||
        (leg.collective != absent && (leg.collective != collectives++ || leg.names.empty())))
      return false;
  }
  const auto are_times = [](const auto& times) {
    return std::ranges::all_of(times, [](Nanoseconds time) { return time >= -max_time && time <= max_time; });
  };
  return (legs.empty() || (legs.size() >= 2 && collectives == std::ssize(ends))) &&
         ends.size() == durations.size() && are_times(ends) && are_times(durations) && are_times(in) &&
         are_times(out) && are_times(std::array{number});
}

Sketch sketch_of(const Graph& graph, const Run& step, const Scenario& scenario) {
  return Sketcher(graph, step, scenario).run();
}

std::size_t count_collectives(const Graph& graph, const Run& run) {
  return collectives_in(graph, run).size();
}

SharedStep shared_step_of(const Graph& graph, const Run& step, bool with_legs) {
  const Scenario unchanged;
  const Replay replay(graph, step, unchanged);
  SharedStep shared{step.number, step.is_alone, step.measured(), replay.passage().time(),
                    graph.epoch, step.in,       step.out};
  const std::vector<TaskId> collectives = collectives_in(graph, step);
  for (const TaskId id : collectives) {
    shared.ends.push_back(graph.tasks[id].end());
    shared.durations.push_back(graph.tasks[id].duration);
  }
  if (with_legs) LegFinder(graph, step, replay, shared).run(collectives);
  return shared;
}

}  // namespace kprof::replay
