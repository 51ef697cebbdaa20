#include "aggregate/typical_step.h"

#include <algorithm>
#include <map>

#include "core/lists.h"

namespace kprof {
namespace {

using namespace replay;
using Box = TypicalStep::Box;

constexpr std::size_t most_boxes = 12'000;
constexpr std::size_t most_rows = 64;
constexpr std::size_t most_findings = 31;

/// One that the replay is faithful to, if there is any.
const GraphStep& median_step(const Pricer& pricer) {
  const Graph& graph = pricer.graph();
  std::vector<Run> runs(pricer.steps().begin(), pricer.steps().end());
  if (runs.empty()) return graph.steps[graph.steps.size() / 2];
  // The last of a run is followed only up to its last launch.
  if (runs.size() > 1) runs.pop_back();
  std::ranges::stable_sort(runs, {}, &Run::measured);
  return *std::ranges::find(graph.steps, runs[(runs.size() - 1) / 2].number, &GraphStep::number);
}

/// Joins neighbours that together take no more than `least`.
void coarsen(std::vector<Box>& boxes, Nanoseconds least) {
  std::vector<Box> joined;
  Nanoseconds longest = 0;
  for (const Box& box : boxes) {
    if (joined.empty() || box.end - joined.back().start > least) {
      joined.push_back(box);
      longest = box.length();
      continue;
    }
    const Box so_far = joined.back();
    Box& both = joined.back() = box.length() > longest ? box : so_far;
    longest = std::max(longest, box.length());
    static_cast<Interval&>(both) = {so_far.start, box.end};
    both.findings = so_far.findings | box.findings;
    both.count = so_far.count + box.count;
  }
  boxes = std::move(joined);
}

void coarsen(std::vector<Interval>& intervals, Nanoseconds least) {
  for (Interval& interval : intervals) interval.end += least;
  join_overlaps(intervals);
  for (Interval& interval : intervals) interval.end -= least;
}

class StepDrawer {
 public:
  StepDrawer(const Pricer& pricer, TypicalStep& result)
      : pricer_(pricer), graph_(pricer.graph()), result_(result) {}

  void run(const std::vector<advice::Finding>& findings) {
    const GraphStep& step = median_step(pricer_);
    own_ = {graph_.after(step.follows ? step.since : step.start), graph_.after(step.end)};
    if (own_.first >= own_.last) return;
    result_.number = step.number;
    result_.time = {max_time, -max_time};
    for (const TaskId id : own_) {
      const Task& task = graph_.tasks[id];
      if (!graph_.edges_of(id).empty() || task.duration > 0)
        result_.time = {std::min(result_.time.start, task.start), std::max(result_.time.end, task.end())};
      if (task.kind == Task::Kind::collective) result_.in_collectives += task.duration;
    }
    for (const advice::Finding& finding :
         std::span(findings).first(std::min(findings.size(), most_findings))) {
      result_.findings.push_back(finding.id());
      follow(finding, graph_, scenarios_.emplace_back());
    }
    add_tasks();
    for (const HostOp& op : graph_.ops)
      add(op.lane, true, {op, "op", name(op.name), 0, 0, 0, 1, op.end > step.since && op.start < step.end});
    for (const PathStep& critical : pricer_.critical_steps()) {
      const Task& task = graph_.tasks[critical.task];
      if (is_shown({task.start, task.end()}))
        row_of(task.lane, false).critical.push_back({task.start, task.end()});
    }
    finish_rows();
  }

 private:
  bool is_shown(Interval time) const {
    return time.end > result_.time.start && time.start < result_.time.end && time.length() > 0;
  }

  std::uint32_t findings_that(auto act) const {
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < scenarios_.size(); ++i) bits |= act(scenarios_[i]) ? 1U << i : 0;
    return bits;
  }

  /// A finding that spares the host a launch's time lights up the launch too.
  void add_tasks() {
    std::uint32_t of_dispatch = 0;
    for (const TaskId id : graph_.tasks.ids()) {
      const Task& task = graph_.tasks[id];
      const bool is_own = id >= own_.first && id < own_.last;
      std::uint32_t findings = findings_that(
          [&](const Scenario& s) { return s.factor_of(task) != 1 || s.is_in_background(task); });
      findings |= std::exchange(of_dispatch, task.kind == Task::Kind::dispatch ? findings : 0) *
                  (task.is_on_host() ? 0 : 1);
      const std::span<const Edge> edges = graph_.edges_of(id);
      if (task.is_on_host() && edges.size() > 1 && edges.front().kind != Edge::Kind::order) {
        const auto drops_it = [&](const Scenario& s) { return s.lag_of(edges.front()) == never; };
        add(task.lane, false,
            {{graph_.tasks[edges.back().from].end(), task.start},
             "wait",
             name(task.name),
             0,
             0,
             findings_that(drops_it),
             1,
             is_own});
      }
      if (is_shown({task.start, task.end()}))
        add(task.lane, false,
            {{task.start, task.end()},
             name_of(task.kind),
             name(task.name),
             name(task.kernel),
             task.efficiency,
             findings,
             1,
             is_own});
    }
  }

  static std::uint32_t name(StringId id) { return static_cast<std::uint32_t>(id); }

  TypicalStep::Row& row_of(LaneId lane, bool has_ops) {
    return rows_
        .try_emplace({!graph_.lanes[lane].is_host, graph_.lanes[lane], lane, !has_ops}, graph_.lanes[lane],
                     has_ops)
        .first->second;
  }

  void add(LaneId lane, bool is_op, const Box& box) {
    if (is_shown(box)) row_of(lane, is_op).boxes.push_back(box);
  }

  /// Until here, boxes have the graph's ids for their names.
  void finish_rows() {
    std::size_t count = 0;
    for (auto& [key, row] : rows_) {
      if (result_.rows.size() == most_rows) break;
      count += row.boxes.size();
      result_.rows.push_back(std::move(row));
    }
    const std::size_t slots = most_boxes / 2 / std::max<std::size_t>(result_.rows.size(), 1);
    const Nanoseconds least = result_.time.length() / static_cast<Nanoseconds>(slots) + 1;
    std::map<std::uint32_t, std::uint32_t> places;
    const auto place_of = [&](std::uint32_t id) {
      return cached(places, id, [&] {
        result_.names.emplace_back(graph_.strings[static_cast<StringId>(id)]);
        return static_cast<std::uint32_t>(places.size());
      });
    };
    for (TypicalStep::Row& row : result_.rows) {
      if (count > most_boxes && row.boxes.size() > 2 * slots) coarsen(row.boxes, least);
      coarsen(row.critical, row.critical.size() > 2 * slots ? least : 0);
      for (Box& box : row.boxes)
        std::tie(box.name, box.kernel) = std::pair{place_of(box.name), place_of(box.kernel)};
    }
  }

  const Pricer& pricer_;
  const Graph& graph_;
  TypicalStep& result_;
  IdRange<TaskId> own_;
  std::vector<Scenario> scenarios_;
  std::map<std::tuple<bool, Lane, LaneId, bool>, TypicalStep::Row>
      rows_;  // threads first, each with its ops first
};

}  // namespace

TypicalStep typical_step_of(const Pricer& pricer, const std::vector<advice::Finding>& findings,
                            const std::string& file, std::optional<std::int64_t> rank) {
  TypicalStep result{file, rank};
  StepDrawer(pricer, result).run(findings);
  return result;
}

}  // namespace kprof
