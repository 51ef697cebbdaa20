#include "aggregate/changes.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/autograd.h"
#include "core/per_name.h"
#include "core/step_label.h"
#include "ops/devices/features.h"
#include "ops/kernels/kernel_name.h"

namespace kprof::replay {
namespace {

using Kind = Change::Kind;

/// Where no roofline tells more, what 16 bits gain on a product in f32, and on one in TF32.
constexpr double usual_speedup_over_f32 = 3;
constexpr double usual_speedup_over_tf32 = 2;

/// What a call is like after the changes so far that move its roofline.
struct Model {
  double time;
  Work work;
  Execution execution;
  std::optional<Peaks> peaks;
  bool has_roofline;
  bool is_matched = false;

  std::optional<double> limit() const {
    const auto roofline = has_roofline && peaks ? roofline_of(work, execution, *peaks) : std::nullopt;
    return roofline && roofline->limit_ns() > 0 ? std::optional(roofline->limit_ns()) : std::nullopt;
  }
  /// The time to start a kernel stays.
  void scale(double factor) {
    time = std::max(time * factor, std::min(time, kernel_start_ns));
    is_matched = true;
  }
};

Model model_of(const Analysis& analysis, const Call& call) {
  const Launch& main = analysis.launches[analysis.main_launch(call)];
  const std::optional<DevicePeaks>& known = analysis.peaks[main.device];
  const auto time = static_cast<double>(call.running_time());
  const Work work = call.cost() ? call.cost()->work : Work();
  return {time,
          work,
          {call.cost() ? call.cost()->dtype : main.traits.dtype, is_matrix_work(main.family),
           main.tensor_core == TensorCoreUse::yes, static_cast<double>(work.flops.value()) / (1000 * time)},
          known ? std::optional(known->peaks) : std::nullopt,
          call.roofline.has_value()};
}

/// Autocast leaves the optimizer, reductions and softmax in f32.
void use_16_bits(Model& model, const Analysis& analysis, const Call& call) {
  const Launch& main = analysis.launches[analysis.main_launch(call)];
  const bool follows_products =
      main.family == Family::pointwise || main.family == Family::pooling || main.family == Family::norm;
  if (model.execution.dtype != Dtype::f32 || (!model.execution.is_matrix_work && !follows_products) ||
      is_optimizer_step(analysis.trace.strings[call.context.range]))
    return;
  const std::optional<double> before = model.limit();
  const bool was_tf32 = model.execution.on_tensor_cores;
  model.work.bytes = model.work.bytes.value() / 2;
  model.execution = {Dtype::f16, model.execution.is_matrix_work, model.execution.is_matrix_work};
  if (const std::optional<double> after = model.limit(); before && after)
    return model.scale(*after / *before);
  if (!model.execution.is_matrix_work) return model.scale(0.5);
  const Device& gpu = analysis.trace.devices[main.device];
  const double most =
      features_of(gpu.name, gpu.architecture, analysis.peaks[main.device], true).tensor_core_speedup;
  model.scale(1 / std::clamp(most, 1.0, was_tf32 ? usual_speedup_over_tf32 : usual_speedup_over_f32));
}

/// A call without a roofline is taken to be bound by the tensor cores if it is a product, and else by memory.
void move_to(Model& model, const Peaks& other) {
  if (!model.peaks) return;
  if (!model.has_roofline) model.work = model.execution.is_matrix_work ? Work{1, 0} : Work{0, 1};
  const bool had_roofline = std::exchange(model.has_roofline, true);
  if (model.execution.dtype == Dtype::unknown)
    model.execution.dtype = model.execution.on_tensor_cores ? Dtype::f16 : Dtype::f32;
  const std::optional<double> before = model.limit();
  model.peaks = other;
  // The other device may lack the type.
  if (!model.limit() && size_of(model.execution.dtype) < 4) model.execution.dtype = Dtype::f16;
  if (!model.limit()) model.execution = {Dtype::f32, model.execution.is_matrix_work};
  if (const std::optional<double> after = model.limit(); before && after) model.scale(*after / *before);
  model.has_roofline = had_roofline;
}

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
    if (!analysis_.is_host_only()) move_rooflines(changes);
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
  bool is_chosen(LaunchId launch) const { return selection_.windows[analysis_.call_of(launch).window]; }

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
      consume_prefix(op, autograd_engine_prefix);
      return filter.names_op(op);
    });
    ByLaunch<bool> is_matched(factors_.size());
    for (const LaunchRef& ref : filter.select(selection_.source)) is_matched[ref.index] = true;
    for (const LaunchId id : factors_.ids()) {
      // On the CPU, an op's time is mostly that of the ops inside it.
      for (SpanId op = trace_.activities[id].span; op != absent && !is_matched[id];
           op = analysis_.spans->parent(op))
        is_matched[id] = is_named[trace_.spans[op].name];
      if (!is_matched[id]) continue;
      factors_[id] *= change.factor;
      count += is_chosen(id) ? 1 : 0;
    }
    for (Graph& graph : graphs_) {
      for (Task& task : graph.tasks) {
        const bool is_gloos = task.kind == Task::Kind::collective && task.launch == absent;
        if (!is_gloos || (filter.families != std::vector{Family::communication} &&
                          !filter.names_op(graph.strings[task.name])))
          continue;
        task.user_factor *= change.factor;
        ++count;
      }
      if (change.kind != Kind::op || graph.is_host_only) continue;
      for (const HostOp& op : host_ops(graph, analysis_)) {
        Task* task = is_named[op.name] ? host_task_at(graph, op.start) : nullptr;
        if (!task || task->end() < op.end || (task->end() == op.end && task->launch != absent))
          continue;  // it launches, or waits
        shorten(*task, static_cast<double>(op.length()) * (1 - change.factor));
        ++count;
      }
    }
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

  /// Whatever their order, the type changes first, and the roofline that is reached is the last one.
  void move_rooflines(std::span<const Change> changes) {
    std::vector<const Change*> moves;
    for (const Kind kind : {Kind::amp, Kind::device, Kind::roofline}) {
      for (const Change& change : changes) {
        if (change.kind == kind) moves.push_back(&change);
      }
    }
    if (moves.empty()) return;
    for (const Call& call : analysis_.calls) {
      const LaunchId main = analysis_.main_launch(call);
      const CopyDirection copy = trace_.activities[main].copy.direction;
      const bool uses_link = analysis_.launches[main].family == Family::communication ||
                             (copy != CopyDirection::none && copy != CopyDirection::within_device);
      if (uses_link || call.running_time() <= 0) continue;
      Model model = model_of(analysis_, call);
      for (const Change* change : moves) {
        if (change->kind == Kind::amp) use_16_bits(model, analysis_, call);
        if (change->kind == Kind::device) move_to(model, change->peaks);
        if (const auto limit = model.limit(); limit && change->kind == Kind::roofline)
          model.scale(std::min(*limit / model.time, 1.0));
        if (std::exchange(model.is_matched, false) && is_chosen(main)) ++matches_[change->text].count;
      }
      for (const LaunchId id : call.launches)
        factors_[id] *= model.time / static_cast<double>(call.running_time());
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
