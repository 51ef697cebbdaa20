#include "aggregate/predictions.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/lists.h"
#include "core/units.h"

namespace kprof {
namespace {

using namespace replay;

/// Where ranks are not joined, their exposed collectives may be all waiting. A prediction can be off by that.
constexpr double most_unknown_waits = 0.1;

/// A figure from a stored summary can be anything.
Total whole(double time) { return std::isfinite(time) ? std::llround(std::clamp(time, -4e18, 4e18)) : 0; }

const SharedStep& step_of(const ProcessReplay& process, std::int64_t number) {
  return process.shared[number - process.shared.front().number];
}

const Outcome& outcome_with(const std::string& changes, const ProcessReplay& process) {
  return process.outcomes.at(std::ranges::find(process.outcomes, changes, &Outcome::changes) -
                             process.outcomes.begin());
}

}  // namespace

StepSums Job::Cohort::sums() const {
  if (!peers) return members.front()->kept;
  StepSums sums;
  for (const ProcessReplay* member : members) {
    for (const SharedStep& step : common(*member, member->shared))
      merge_into(sums, {1, step.measured, step.replayed});
  }
  return sums;
}

template <typename Item>
std::span<const Item> Job::Cohort::common(const ProcessReplay& member,
                                          const std::vector<Item>& by_shared_step) const {
  return std::span(by_shared_step)
      .subspan(first_step - member.shared.front().number, last_step - first_step + 1);
}

Passage Job::Cohort::passage(auto sketches_of) const {
  return peers.value().passage(transformed(
      members, [&](const ProcessReplay* member) { return common(*member, sketches_of(*member)); }));
}

double Job::Cohort::time(auto sketches_of) const {
  return sums().replayed * (passage(sketches_of).period() / unchanged.period());
}

Job::Job(const Digest& digest) {
  std::map<std::pair<std::size_t, bool>, std::vector<Cohort>> by_role;
  Total with_collectives = 0;
  for (const ProcessReplay& process : digest.replays.stored.processes) {
    merge_into(all_, process.all);
    if (process.kept.steps <= 0) continue;
    merge_into(kept_, process.kept);
    has_gpu_work |= !process.is_host_only;
    waits += process.waits;
    inferred_waits += process.inferred_waits;
    if (process.shared.empty()) {
      cohorts_.push_back({{&process}});
      continue;
    }
    ++with_collectives;
    const SharedStep& busiest =
        *std::ranges::max_element(process.shared, {}, [](const SharedStep& s) { return s.ends.size(); });
    admit(process, by_role[{busiest.ends.size(), busiest.is_alone}]);
  }
  for (auto& [role, alike] : by_role) {
    for (Cohort& cohort : alike) join(std::move(cohort));
  }
  has_lone_collectives = with_collectives == 1;
  is_rough = with_collectives > std::max<Total>(joined, 1) || by_role.size() > 1;
  const WindowSums windows = is_rough ? digest.windows() : WindowSums();
  has_long_unknown_waits_ = share_of(windows.time[Use::communication], windows.length) > most_unknown_waits;
  for (const Cohort& cohort : cohorts_) merge_into(used_, cohort.sums());
}

/// A rank's steps can be in several files, and so in several cohorts.
void Job::admit(const ProcessReplay& process, std::vector<Cohort>& alike) {
  constexpr std::size_t most_tried = 64;
  const std::int64_t first = process.shared.front().number;
  const std::int64_t last = first + std::ssize(process.shared) - 1;
  for (Cohort& cohort : alike | std::views::reverse | std::views::take(most_tried)) {
    const std::int64_t from = std::max(first, cohort.first_step);
    const std::int64_t to = std::min(last, cohort.last_step);
    bool fits = from <= to && (!process.rank || cohort.members.back()->rank != process.rank);
    for (std::int64_t number = from; fits && number <= to; ++number)
      fits = step_of(process, number).ends.size() == step_of(*cohort.members.front(), number).ends.size();
    if (!fits) continue;
    std::tie(cohort.first_step, cohort.last_step) = std::pair(from, to);
    cohort.members.push_back(&process);
    return;
  }
  alike.push_back({{&process}, first, last});
}

void Job::join(Cohort cohort) {
  cohort.peers.emplace(
      transformed(cohort.members, [&](const ProcessReplay* m) { return cohort.common(*m, m->shared); }));
  if (cohort.peers->are_matched())
    cohort.unchanged =
        cohort.passage([](const ProcessReplay& member) -> auto& { return member.outcomes.front().sketches; });
  if (cohort.peers->are_matched() && cohort.unchanged.period() > 0) {
    joined += std::ssize(cohort.members);
    cohorts_.push_back(std::move(cohort));
    return;
  }
  for (const ProcessReplay* member : cohort.members) cohorts_.push_back({{member}});
}

bool Job::has_only_bounds() const {
  return std::ranges::any_of(cohorts_,
                             [](const Cohort& cohort) { return cohort.members.front()->has_only_bounds; });
}

double Job::measured() const { return basis().measured / static_cast<double>(std::max<Total>(steps(), 1)); }

double Job::replayed() const { return basis().replayed / static_cast<double>(std::max<Total>(steps(), 1)); }

double Job::predict(const Choose& choose) const {
  double time = 0;
  for (const Cohort& cohort : cohorts_) {
    time += cohort.peers
                ? cohort.time([&](const ProcessReplay& member) -> auto& { return choose(member).sketches; })
                : choose(*cohort.members.front()).time;
  }
  return time / static_cast<double>(steps());
}

Prediction Job::with_findings(const FindingSet& ids) const {
  bool is_partial = false;
  const auto choose = [&](const ProcessReplay& process) -> const Outcome& {
    const Outcome* best = &process.outcomes.front();
    FindingSet own;
    for (const Outcome& outcome : process.outcomes) {
      if (!outcome.changes.empty() || !std::ranges::includes(ids, outcome.findings)) continue;
      merge_into(own, outcome.findings);
      if (std::pair(outcome.findings.size(), -outcome.time) > std::pair(best->findings.size(), -best->time))
        best = &outcome;
    }
    is_partial |= best->findings != own;
    return *best;
  };
  const double time = predict(choose);
  return {time, is_partial};
}

Prediction Job::with_changes(const std::string& text) const {
  return {predict(std::bind_front(outcome_with, text))};
}

Bottleneck Job::bottleneck(const std::string& changes) const {
  std::map<std::string, double> times{{"gpu", 0}};
  if (changes.empty()) {
    for (const PathRow& row : critical_path())
      times[bound_by(row.name.kind)] += static_cast<double>(row.time);
  }
  for (const Cohort& cohort : changes.empty() ? std::span<const Cohort>() : cohorts_) {
    const Outcome& first = outcome_with(changes, *cohort.members.front());
    if (!cohort.peers) {
      merge_into(times, first.bounds);
      continue;
    }
    const double time =
        cohort.time([&](const ProcessReplay& m) -> auto& { return outcome_with(changes, m).sketches; });
    times["gpu"] += time;
    for (const auto& entry : first.nudged) {
      const auto nudged = [&](const ProcessReplay& member) -> auto& {
        const Outcome& own = outcome_with(changes, member);
        return own.nudged.contains(entry.first) ? own.nudged.at(entry.first) : own.sketches;
      };
      const double part = (cohort.time(nudged) - time) / nudge;
      times[entry.first] += part;
      times["gpu"] -= part;
    }
  }
  double all = 0;
  for (const auto& [name, time] : times) all += std::max(time, 0.0);
  return {greatest(times).first, all > 0 ? greatest(times).second / all : 0};
}

std::vector<PathRow> Job::critical_path() const {
  std::map<PathName, std::map<std::optional<std::int64_t>, double>> times;  // by rank
  for (const Cohort& cohort : cohorts_) {
    const auto has_legs = [](const ProcessReplay* member) {
      return std::ranges::none_of(member->shared, [](const SharedStep& step) { return step.legs.empty(); });
    };
    if (!cohort.peers || !std::ranges::all_of(cohort.members, has_legs)) {
      for (const ProcessReplay* member : cohort.members) {
        for (const auto& [name, time] : member->path) times[name][std::nullopt] += time;
      }
      continue;
    }
    const Side end = cohort.unchanged.critical_cycle().front().second;
    const double replayed = cohort.sums().replayed;
    double length = 0;
    cohort.peers->trace_path(end, [&](std::size_t, const PathName&, double time) { length += time; });
    cohort.peers->trace_path(end, [&](std::size_t member, const PathName& name, double time) {
      times[name][cohort.members[member]->rank] += time / length * replayed;
    });
  }

  std::vector<PathRow> rows;
  Total rest = whole(replayed());
  for (const auto& [name, by_rank] : times) {
    double time = 0;
    for (const auto& [rank, part] : by_rank) time += part;
    rows.push_back({name, whole(time / static_cast<double>(steps())), greatest(by_rank).first});
    rest -= rows.back().time;
  }
  std::erase_if(rows, [](const PathRow& row) { return row.time == 0; });
  std::ranges::stable_sort(rows, std::greater(), &PathRow::time);
  // What rounding has left.
  if (!rows.empty() && std::max(rest, -rest) <= std::ssize(times)) rows.front().time += rest;
  return rows;
}

std::vector<PricedFinding> priced_findings(const Digest& digest, const Job& job) {
  auto findings =
      transformed(digest.findings.all, [](const MergedFinding& merged) { return PricedFinding{&merged}; });
  std::ranges::stable_sort(findings, std::greater(),
                           [](const PricedFinding& f) { return f.merged->finding.stake; });
  if (!job.predicts()) return findings;
  const auto saving_of = [&](const Prediction& prediction) {
    return std::max<Total>(whole(job.replayed() - prediction.time), 0);
  };
  for (PricedFinding& each : findings)
    each.saving = saving_of(job.with_findings({each.merged->finding.id()}));
  std::ranges::stable_sort(findings, std::greater(), &PricedFinding::saving);
  if (job.has_only_bounds()) return findings;
  FindingSet so_far;
  for (PricedFinding& each : findings) {
    so_far.insert(each.merged->finding.id());
    const Prediction together = job.with_findings(so_far);
    std::tie(each.saving_so_far, each.is_partial) = std::pair(saving_of(together), together.is_partial);
  }
  return findings;
}

}  // namespace kprof
