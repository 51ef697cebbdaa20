#include "aggregate/pricing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/lists.h"

namespace kprof {
namespace {

using namespace replay;

// A rank shares its last steps with its peers: at least and at most so many, and fewer if they have more
// collectives than this.
constexpr std::size_t least_shared_steps = 2;
constexpr std::size_t most_shared_steps = 64;
constexpr std::size_t most_shared_collectives = 512;

const Scenario unchanged;

}  // namespace

std::string bound_by(std::string_view kind) {
  if (kind == "collective") return "communication";
  return std::string(kind == "host" || kind == "data" ? kind : "gpu");
}

void follow(const advice::Finding& finding, const Graph& graph, Scenario& scenario) {
  using enum advice::Remedy::Kind;
  const advice::Remedy& remedy = finding.remedy;
  if (remedy.kind == graphs) scenario[Task::Kind::dispatch] = 0;
  if (remedy.kind == no_loading) scenario[Task::Kind::data] = 0;
  if (remedy.kind >= no_slow_calls) scenario[Task::Kind::slow_call] = 0;
  if (remedy.kind == no_host_work) scenario[Task::Kind::own_code] = 0;
  scenario.drops_syncs |= remedy.kind == no_syncs;
  scenario.overlaps_own_code |= remedy.kind == overlap;
  if (remedy.kind > fewer_launches) return;
  for (const auto& [claim, string] : graph.claims) {
    if (!remedy.claims.contains(claim)) continue;
    const auto id = static_cast<std::size_t>(string);
    scenario.by_claim.resize(std::max(scenario.by_claim.size(), id + 1), {1, 1});
    scenario.by_claim[id] = {remedy.kept, remedy.kind == fewer_launches ? remedy.kept : 1};
  }
}

Pricer::Pricer(const Graph& graph) : graph_(graph) {
  for (const Run& step : single_steps(graph)) {
    const StepSums own{1, step.measured(), Replay(graph, step, unchanged).passage().time()};
    if (own.measured <= 0 || own.replayed == never) continue;
    merge_into(all_, own);
    if (std::abs(own.replayed - own.measured) > replay_tolerance * own.measured) continue;
    merge_into(kept_, own);
    kept_steps_.push_back(step);
    if (!runs_.empty() && runs_.back().run.is_followed_by(step)) {
      runs_.back().run.extend(step);
    } else {
      runs_.push_back({step});
    }
    runs_.back().replayed += own.replayed;
  }
  for (Stretch& each : runs_) each.period = Replay(graph, each.run, unchanged).passage().period();
  choose_shared_steps();
}

/// The last ones of the longest run, since ranks differ most in how they warm up.
void Pricer::choose_shared_steps() {
  if (runs_.empty()) return;
  const Run& longest = std::ranges::max_element(std::views::reverse(runs_), {}, [](const Stretch& s) {
                         return s.run.steps;
                       })->run;
  const auto last = std::ranges::find(kept_steps_, longest.number, &Run::number);
  std::size_t count = 0;
  std::size_t collectives = 0;
  while (count < std::min<std::size_t>(longest.steps, most_shared_steps)) {
    const std::size_t more = count_collectives(graph_, *(last - static_cast<std::ptrdiff_t>(count)));
    if (count >= least_shared_steps && collectives + more > most_shared_collectives) break;
    collectives += more;
    ++count;
  }
  if (collectives > 0) shared_ = std::span(kept_steps_.begin(), last + 1).last(count);
}

/// A run's period differs from its time by how the host's lead has changed meanwhile, so the one is scaled as
/// the other is.
double Pricer::time_of(const Scenario& scenario) const {
  double time = 0;
  for (const auto& [run, replayed, period] : runs_)
    time += period > 0 ? replayed * (Replay(graph_, run, scenario).passage().period() / period) : replayed;
  return time;
}

Outcome Pricer::outcome_of(const Scenario& scenario, double time) const {
  return {.time = time, .sketches = transformed(shared_, [&](const Run& step) {
                          return sketch_of(graph_, step, scenario);
                        })};
}

void Pricer::find_bounds(const Scenario& scenario, Outcome& outcome) const {
  for (const auto& [name, time] : path_of(scenario)) outcome.bounds[bound_by(name.kind)] += time;
  if (shared_.empty()) return;
  for (const std::string bound : {"communication", "data", "host"}) {
    Scenario longer = scenario;
    for (std::size_t kind = 0; kind < longer.by_kind.size(); ++kind)
      longer.by_kind[kind] *= bound_by(name_of(static_cast<Task::Kind>(kind))) == bound ? 1 + nudge : 1;
    longer.workers_pace *= bound == "data" ? 1 + nudge : 1;
    outcome.nudged[bound] = outcome_of(longer, 0).sketches;
  }
}

PathTimes Pricer::path_of(const Scenario& scenario) const {
  PathTimes times;
  for (const auto& [run, replayed, period] : runs_) {
    const Replay replay(graph_, run, scenario);
    const double time = period > 0 ? replayed * (replay.passage().period() / period) : replayed;
    if (replay.is_bound_by_background()) {
      times[{"host", ""}] += time;
      continue;
    }
    std::vector<PathStep> path;
    for (const auto& [from, to] : replay.passage().critical_cycle()) append(path, replay.path(from, to));
    double length = 0;
    for (const PathStep& step : path) length += step.lag + step.duration;
    if (length > 0) add_path(times, graph_, path, time / length);
  }
  return times;
}

std::vector<PathStep> Pricer::critical_steps() const {
  std::vector<PathStep> path;
  for (const Stretch& each : runs_) {
    const Replay replay(graph_, each.run, unchanged);
    for (const auto& [from, to] : replay.passage().critical_cycle()) append(path, replay.path(from, to));
  }
  return path;
}

ProcessReplay Pricer::summary(bool with_path) const {
  ProcessReplay result{.is_host_only = graph_.is_host_only, .all = all_, .kept = kept_};
  for (const Stretch& each : runs_) {
    for (const TaskId id : each.run.tasks) {
      for (const Edge& edge : graph_.edges_of(id)) {
        if (edge.kind != Edge::Kind::event && edge.kind != Edge::Kind::sync) continue;
        ++result.waits;
        result.inferred_waits += edge.is_inferred ? 1 : 0;
      }
    }
  }
  if (with_path) result.path = path_of(unchanged);
  result.shared =
      transformed(shared_, [&](const Run& step) { return shared_step_of(graph_, step, with_path); });
  return result;
}

}  // namespace kprof
