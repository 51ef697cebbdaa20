#include "aggregate/changes.h"

#include <fmt/format.h>

#include <algorithm>

#include "aggregate/roofline_changes.h"
#include "core/autograd.h"
#include "core/per_name.h"
#include "ops/kernels/kernel_name.h"

namespace kprof::replay {
namespace {

using Kind = Change::Kind;

Filter filter_of(const Change& change) {
  Filter filter;
  if (change.kind == Kind::op) filter.ops = {change.name};
  if (change.kind == Kind::kernel) filter.kernels = {change.name};
  if (change.kind == Kind::module) filter.modules = {change.name};
  if (change.kind == Kind::family) filter.families = {parse_family(change.name)};
  return filter;
}

bool acts_on(Kind change, const Graph& graph, TaskId id) {
  const Task& task = graph.tasks[id];
  if (change == Kind::no_syncs)
    return std::ranges::count(graph.edges_of(id), Edge::Kind::sync, &Edge::kind) > 0;
  if (change == Kind::graphs) return task.kind == Task::Kind::dispatch;
  return change == Kind::data ? task.kind == Task::Kind::data : task.kind < Task::Kind::data;
}

class ChangeApplier {
 public:
  ChangeApplier(const Selection& selection, std::span<Graph> graphs, MatchesByChange& matches)
      : selection_(selection), graphs_(graphs), matches_(matches) {}

  void run(std::span<const Change> changes) {
    for (const Change& change : changes) {
      if (change.kind <= Kind::module) scale_named(change);
      if (change.kind >= Kind::data && change.kind <= Kind::no_syncs)
        matches_[change.text].count += count_tasks(change.kind);
    }
    move_rooflines(changes);
    for (Graph& graph : graphs_) {
      if (graph.is_host_only) spread_rows(graph);
      for (Task& task : graph.tasks) {
        if (!task.is_on_host() && task.launch != absent) task.user_factor = factors_[task.launch];
      }
    }
    for (const Change& change : changes) {
      Matches& found = matches_[change.text];
      if (found.count == 0 && change.kind != Kind::advice) list_others(change.kind, found.others);
    }
  }

 private:
  /// Work between two steps is replayed too.
  bool is_chosen(LaunchId launch) const {
    const Call& call = analysis_.call_of(launch);
    return selection_.windows[call.window] || std::ranges::any_of(graphs_, [&](const Graph& graph) {
             return call.step == absent && Interval{graph.steps.front().since, graph.steps.back().end}.holds(
                                               analysis_.time_of(call));
           });
  }

  static IdRange<TaskId> chosen_tasks(const Graph& graph) {
    return {graph.after(graph.steps.front().start), graph.after(graph.steps.back().end)};
  }

  Total count_tasks(Kind change) const {
    Total count = 0;
    for (const Graph& graph : graphs_) {
      for (const TaskId id : chosen_tasks(graph)) count += acts_on(change, graph, id) ? 1 : 0;
    }
    return count;
  }

  void scale_named(const Change& change) {
    Total& count = matches_[change.text].count;
    const Filter filter = filter_of(change);
    const PerName<bool> is_named(trace_.strings, [&](std::string_view op) {
      return filter.names_op(op) || (consume_prefix(op, autograd_engine_prefix) && filter.names_op(op));
    });
    ByLaunch<bool> is_matched(factors_.size());
    for (const LaunchRef& ref : filter.select(selection_.source)) is_matched[ref.index] = true;
    for (const LaunchId id : factors_.ids()) {
      // An op takes those inside it along.
      const SpanId row = trace_.activities[id].span;
      for (SpanId op = row != absent ? row : analysis_.call_of(id).op; op != absent && !is_matched[id];
           op = analysis_.spans->parent(op))
        is_matched[id] = is_named[trace_.spans[op].name];
      if (!is_matched[id]) continue;
      factors_[id] *= change.factor;
      count += is_chosen(id) ? 1 : 0;
    }
    for (Graph& graph : graphs_) {
      count += scale_gloo(graph, filter, change.factor);
      if (change.kind == Kind::op && !graph.is_host_only)
        count += scale_host_ops(graph, is_named, change.factor);
    }
  }

  // These two give the number that they have scaled.
  static Total scale_gloo(Graph& graph, const Filter& filter, double factor) {
    const bool takes_all = std::ranges::count(filter.families, Family::communication) > 0;
    Total count = 0;
    for (Task& task : graph.tasks) {
      if (task.kind != Task::Kind::collective || task.launch != absent) continue;
      if (!takes_all && !filter.names_op(graph.strings[task.name])) continue;
      task.user_factor *= factor;
      ++count;
    }
    return count;
  }

  /// An op that lies within one task neither launches nor waits.
  Total scale_host_ops(Graph& graph, const PerName<bool>& is_named, double factor) {
    Total count = 0;
    for (const HostOp& op : host_ops(graph, analysis_)) {
      Task* task = is_named[op.name] ? host_task_at(graph, op.start) : nullptr;
      if (!task || task->end() < op.end || (task->end() == op.end && task->launch != absent)) continue;
      double& so_far = host_op_factors_.try_emplace({&graph, op.start}, 1).first->second;
      shorten(*task, static_cast<double>(op.length()) * so_far * (1 - factor));
      so_far *= factor;
      ++count;
    }
    return count;
  }

  static Task* host_task_at(Graph& graph, Nanoseconds time) {
    const TaskId id = graph.after(time);
    return id < graph.tasks.ids().last && graph.tasks[id].is_on_host() && graph.tasks[id].start <= time
               ? &graph.tasks[id]
               : nullptr;
  }

  static void shorten(Task& task, double time) {
    task.user_factor = std::max(task.user_factor - time / static_cast<double>(task.duration), 0.0);
  }

  /// On the CPU the launches are ops, many to a task.
  void spread_rows(Graph& graph) {
    for (const LaunchId id : factors_.ids()) {
      const Activity& row = trace_.activities[id];
      Task* task = factors_[id] == 1 ? nullptr : host_task_at(graph, trace_.spans[row.span].start);
      if (task && graph.lanes[task->lane].id == trace_.threads[trace_.spans[row.span].thread].id)
        shorten(*task, static_cast<double>(row.duration) * (1 - factors_[id]));
    }
  }

  void move_rooflines(std::span<const Change> changes) {
    const RooflineChanges moves(changes);
    if (moves.is_empty() || analysis_.is_host_only()) return;
    for (const Call& call : analysis_.calls) {
      const double factor = moves.factor_of(analysis_, call, [&](const Change& change) {
        matches_[change.text].count += is_chosen(call.launches.front()) ? 1 : 0;
      });
      for (const LaunchId id : call.launches) factors_[id] *= factor;
    }
  }

  /// Those of the same form if there are any, and else one of each kind that acts on anything.
  void list_others(Kind kind, std::map<std::string, Total>& others) const {
    for (const Kind listed : {kind, Kind::family}) {
      std::map<std::string_view, Total> times;
      for (const LaunchId id : factors_.ids()) {
        const Call& call = analysis_.call_of(id);
        const std::array names{analysis_.op_of(call), trace_.strings[trace_.activities[id].name],
                               name_of(analysis_.launches[id].family), trace_.strings[call.context.module]};
        if (listed <= Kind::module && is_chosen(id))
          times[names[static_cast<std::size_t>(listed)]] += trace_.activities[id].duration;
      }
      times.erase("");
      const std::string_view form = change_forms()[static_cast<std::size_t>(listed)].name;
      for (const auto& [name, time] : times) {
        others[fmt::format("{}{}=F", form.substr(0, form.find(':') + 1),
                           listed == Kind::kernel ? short_kernel_name(name) : std::string(name))] += time;
      }
      if (!times.empty() && listed == kind) return;
    }
    for (const Graph& graph : graphs_) {
      for (const TaskId id : chosen_tasks(graph)) {
        for (const Kind other : {Kind::data, Kind::host, Kind::graphs, Kind::no_syncs}) {
          if (acts_on(other, graph, id))
            others[std::string(change_forms()[static_cast<std::size_t>(other)].name)] +=
                graph.tasks[id].duration;
        }
      }
    }
  }

  const Selection& selection_;
  const Analysis& analysis_ = selection_.source.analysis;
  const Trace& trace_ = analysis_.trace;
  std::span<Graph> graphs_;
  MatchesByChange& matches_;
  std::map<std::pair<const Graph*, Nanoseconds>, double> host_op_factors_;  // by start
  ByLaunch<double> factors_ = ByLaunch<double>(analysis_.launches.size(), 1);
};

}  // namespace

void apply_changes(std::span<const Change> changes, const Selection& selection, std::span<Graph> graphs,
                   MatchesByChange& matches) {
  if (!changes.empty()) ChangeApplier(selection, graphs, matches).run(changes);
}

Scenario scenario_of(std::span<const Change> changes) {
  using enum Task::Kind;
  Scenario scenario{.has_user_factors = true};
  for (const Change& change : changes) {
    if (change.kind == Kind::data) scenario[data] *= change.factor;
    if (change.kind == Kind::graphs) scenario[dispatch] = 0;
    scenario.drops_syncs |= change.kind == Kind::no_syncs;
    for (const Task::Kind kind : {dispatch, Task::Kind::host, own_code, slow_call})
      scenario[kind] *= change.kind == Kind::host ? change.factor : 1;
  }
  return scenario;
}

}  // namespace kprof::replay
