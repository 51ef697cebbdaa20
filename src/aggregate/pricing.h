#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "advice/advice.h"
#include "analysis/replay/sketch.h"

// Replays one process's steps, as they are and as they would be.

namespace kprof {

/// A replayed step is taken to be faithful if it is within this much of the measured one.
inline constexpr double replay_tolerance = 0.02;

/// Sums over some steps.
struct StepSums {
  Total steps = 0;
  double measured = 0;
  double replayed = 0;
  KPROF_FIELDS(steps, measured, replayed)
};

/// Ids of findings.
using FindingSet = std::set<std::string>;

/// What a process's faithful steps would take if some findings were followed, or some changes made.
struct Outcome {
  FindingSet findings;
  std::string changes;
  double time = 0;
  std::map<std::string, double> by_kind;  ///< Of its critical path. Not for findings.
  std::vector<replay::Sketch> sketches;   ///< For each of the shared steps.
  KPROF_FIELDS(findings, changes, time, by_kind, sketches)
};

/// All that is kept of a process's replay.
struct ProcessReplay {
  std::optional<std::int64_t> rank;
  StepSums all;
  StepSums kept;    ///< The faithful ones, which all else is about.
  Total waits = 0;  ///< Of streams for each other, and of the host for them.
  Total inferred_waits = 0;
  std::vector<Outcome> outcomes;  ///< The first is that of no change.
  replay::PathTimes path;
  std::vector<replay::SharedStep> shared;  ///< Its last steps, if it has collectives.
  bool has_only_bounds = false;            ///< It stands for the savings of a summary from before replays.
  KPROF_FIELDS(rank, all, kept, waits, inferred_waits, outcomes, path, shared, has_only_bounds)
};

/// Adds what following the finding does.
void follow(const advice::Finding& finding, const replay::Graph& graph, replay::Scenario& scenario);

class Pricer {
 public:
  explicit Pricer(const replay::Graph& graph);

  const replay::Graph& graph() const { return graph_; }
  const StepSums& kept() const { return kept_; }
  /// The steps that a typical one is chosen from.
  std::span<const replay::Run> steps() const { return kept_steps_; }

  double time_of(const replay::Scenario& scenario) const;
  Outcome outcome_of(const replay::Scenario& scenario, double time) const;
  /// It adds up to `time_of(scenario)`.
  replay::PathTimes path_of(const replay::Scenario& scenario) const;
  std::vector<replay::PathStep> critical_steps() const;
  /// Without outcomes.
  ProcessReplay summary(bool with_path) const;

 private:
  struct Stretch {
    replay::Run run;
    double replayed = 0;
    double period = 0;
  };

  void choose_shared_steps();

  const replay::Graph& graph_;
  StepSums all_;
  StepSums kept_;
  std::vector<replay::Run> kept_steps_;
  std::vector<Stretch> runs_;  // of those, as many in a row as there are
  std::span<const replay::Run> shared_;
};

}  // namespace kprof
