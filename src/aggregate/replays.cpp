#include "aggregate/replays.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <ranges>

#include "advice/adviser.h"
#include "core/lists.h"

namespace kprof {
namespace {

using advice::Finding;
using advice::Remedy;
using namespace replay;

/// Prices sets of findings on all of a trace's processes, each set once.
class PriceList {
 public:
  PriceList(const std::deque<Pricer>& pricers, const std::vector<Finding>& findings)
      : pricers_(pricers), findings_(findings) {
    for (const Pricer& pricer : pricers) {
      whole_ += pricer.kept().replayed;
      times_[{}].push_back(pricer.kept().replayed);
    }
  }

  bool has_steps() const { return whole_ > 0; }
  /// As a share of the replayed time.
  double gain_of(const FindingSet& ids) {
    const std::vector<double>& times = times_of(ids);
    return has_steps() ? 1 - std::reduce(times.begin(), times.end()) / whole_ : 0;
  }
  void forget(const FindingSet& ids) { times_.erase(ids); }

  Outcome outcome_of(std::size_t process, const FindingSet& ids) {
    const Pricer& pricer = pricers_[process];
    Outcome outcome = pricer.outcome_of(scenario_of(ids, pricer.graph()), times_of(ids)[process]);
    outcome.findings = ids;
    return outcome;
  }

  Scenario scenario_of(const FindingSet& ids, const Graph& graph, Scenario scenario = {}) const {
    for (const Finding& finding : findings_) {
      if (ids.contains(finding.id())) follow(finding, graph, scenario);
    }
    return scenario;
  }

 private:
  const std::vector<double>& times_of(const FindingSet& ids) {
    return cached(times_, ids, [&] {
      return transformed(
          pricers_, [&](const Pricer& pricer) { return pricer.time_of(scenario_of(ids, pricer.graph())); });
    });
  }

  const std::deque<Pricer>& pricers_;
  const std::vector<Finding>& findings_;
  double whole_ = 0;
  std::map<FindingSet, std::vector<double>> times_;  // by process
};

/// An overlap that gains less than half of what the work costs is not the change to suggest.
void settle_overlap(Finding& finding, PriceList& prices) {
  const double gain = prices.gain_of({finding.id()});
  prices.forget({finding.id()});
  finding.remedy.kind = Remedy::Kind::no_host_work;
  if (prices.gain_of({finding.id()}) <= 2 * gain) {
    finding.remedy.kind = Remedy::Kind::overlap;
    prices.forget({finding.id()});
  } else if (!finding.remedy.change_without_overlap.empty()) {
    finding.change = finding.remedy.change_without_overlap;
  }
}

/// Syncs and slow launches are to blame for the same idle time. Each is told only if it gains something,
/// alone or on top of all the others.
void drop_needless(std::vector<Finding>& findings, PriceList& prices) {
  for (auto finding = findings.begin(); finding != findings.end();) {
    FindingSet all;
    for (const Finding& each : findings) all.insert(each.id());
    FindingSet others = all;
    others.erase(finding->id());
    const bool needs_proof =
        finding->remedy.is_tentative || (finding->remedy.kind == Remedy::Kind::graphs && prices.has_steps());
    const bool stays = !needs_proof || prices.gain_of({finding->id()}) >= advice::least_share ||
                       prices.gain_of(all) - prices.gain_of(others) >= advice::least_share;
    finding = stays ? finding + 1 : findings.erase(finding);
  }
}

/// Each finding alone, and each with those before it. Among peers the order may come out otherwise, above all
/// for collectives, whose time is often a wait; so then there are the likeliest other sets too.
std::set<FindingSet> sets_to_price(const std::vector<Finding>& ranked, bool has_peers) {
  std::set<FindingSet> sets{{}};
  FindingSet so_far;
  FindingSet without_collectives;
  for (const Finding& finding : ranked) {
    so_far.insert(finding.id());
    if (finding.rule != "exposed_collectives") without_collectives.insert(finding.id());
    sets.insert({{finding.id()}, so_far, has_peers ? without_collectives : so_far});
  }
  if (has_peers && ranked.size() > 2)
    sets.insert({{ranked[0].id(), ranked[2].id()}, {ranked[1].id(), ranked[2].id()}});
  return sets;
}

FindingSet findings_asked_for(std::span<const Change> changes, const std::vector<Finding>& findings,
                              MatchesByChange& matches) {
  FindingSet ids;
  for (const Change& change : changes) {
    if (change.kind != Change::Kind::advice) continue;
    Matches& found = matches[change.text];
    for (const Finding& finding : findings) {
      found.others["advice:" + finding.rule] += finding.stake;
      if (finding.rule != change.name) continue;
      ++found.count;
      ids.insert(finding.id());
    }
  }
  return ids;
}

}  // namespace

void Replays::add(const Selection& selection, const advice::Claimants& claimants, const ReplayNeeds& needs) {
  const Analysis& analysis = selection.source.analysis;
  const bool is_asked_for = needs.has_path || needs.has_typical_step || !needs.changes.empty();
  if (std::ranges::count(selection.windows, true) == 0 || (!is_asked_for && analysis.is_host_only())) return;
  std::vector<Graph> graphs = build_graphs(analysis, selection.windows);
  std::erase_if(graphs, [](const Graph& graph) { return graph.steps.empty() || graph.tasks.empty(); });
  apply_changes(needs.changes, selection, graphs, stored.matches);
  has_stretches_ = analysis.trace.excerpt.has_value();
  for (Graph& graph : graphs) {
    const auto ids = transformed(
        claimants.ids, [&](const std::string& id) { return graph.claims[id] = graph.strings.intern(id); });
    for (Task& task : graph.tasks) {
      if (task.launch != absent && !claimants.of_launches.empty())
        task.claim = ids[claimants.of_launches[task.launch]];
    }
    if (needs.has_path || needs.has_typical_step) label(graph, analysis);
    graphs_.push_back(std::make_shared<const Graph>(std::move(graph)));
  }
}

void Replays::merge(const Replays& other) {
  append(stored.processes, other.stored.processes);
  merge_into(stored.matches, other.stored.matches);
  append(graphs_, other.graphs_);
  has_stretches_ |= other.has_stretches_;
  offer(other.typical_step);
}

void Replays::offer(std::shared_ptr<const TypicalStep> step) {
  if (step && (!typical_step || step->in_collectives < typical_step->in_collectives))
    typical_step = std::move(step);
}

std::vector<Finding> Replays::finish(std::vector<Finding> findings, const ReplayNeeds& needs,
                                     const std::string& file, std::optional<std::int64_t> rank) {
  auto graphs = std::exchange(graphs_, {});
  if (std::exchange(has_stretches_, false) && !graphs.empty()) {
    Graph whole{.process = graphs.front()->process,
                .is_host_only = graphs.front()->is_host_only,
                .epoch = graphs.front()->epoch};
    for (auto& stretch : graphs) whole.append(*std::exchange(stretch, nullptr));
    graphs = {std::make_shared<const Graph>(std::move(whole))};
  }
  std::deque<Pricer> pricers;
  for (const auto& graph : graphs) pricers.emplace_back(*graph);

  PriceList prices(pricers, findings);
  std::map<std::string, double> gains;
  for (Finding& finding : findings) {
    if (finding.remedy.kind == Remedy::Kind::overlap) settle_overlap(finding, prices);
    gains[finding.id()] = prices.gain_of({finding.id()});
  }
  drop_needless(findings, prices);
  std::ranges::stable_sort(findings, std::greater(), [&](const Finding& f) { return gains[f.id()]; });
  const FindingSet asked_for = findings_asked_for(needs.changes, findings, stored.matches);

  for (std::size_t process = 0; const Pricer& pricer : pricers) {
    ProcessReplay& result = stored.processes.emplace_back(pricer.summary(needs.has_path));
    result.rank = rank;
    for (const FindingSet& ids : sets_to_price(findings, rank || !result.shared.empty()))
      result.outcomes.push_back(prices.outcome_of(process, ids));
    if (!needs.changes.empty()) {
      const Scenario scenario = prices.scenario_of(asked_for, pricer.graph(), scenario_of(needs.changes));
      Outcome& outcome = result.outcomes.emplace_back(pricer.outcome_of(scenario, pricer.time_of(scenario)));
      outcome.changes = text_of(needs.changes);
      pricer.find_bounds(scenario, outcome);
    }
    if (needs.has_typical_step)
      offer(std::make_shared<const TypicalStep>(typical_step_of(pricer, findings, file, rank)));
    ++process;
  }
  return findings;
}

bool Replays::has(std::span<const Change> changes) const {
  return std::ranges::all_of(stored.processes, [text = text_of(changes)](const ProcessReplay& process) {
    return std::ranges::count(process.outcomes, text, &Outcome::changes) > 0;
  });
}

bool Replays::is_sound() const {
  return std::ranges::all_of(stored.processes, [](const ProcessReplay& process) {
    const auto fit = [&](const std::vector<Sketch>& sketches) {
      return std::ranges::equal(sketches, process.shared, [](const Sketch& sketch, const SharedStep& step) {
        return sketch.is_sound(step.ends.size());
      });
    };
    const auto fits = [&](const Outcome& outcome) {
      return fit(outcome.sketches) && std::ranges::all_of(std::views::values(outcome.nudged), fit);
    };
    return !process.outcomes.empty() && process.outcomes.front().changes.empty() &&
           std::ranges::all_of(process.shared, &SharedStep::is_sound) &&
           std::ranges::all_of(process.outcomes, fits);
  });
}

}  // namespace kprof
