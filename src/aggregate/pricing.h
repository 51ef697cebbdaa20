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

inline constexpr double nudge = 0x1p-10;

/// "gpu", "communication", "host" or "data", for a kind of the critical path's rows.
std::string bound_by(std::string_view kind);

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
  std::vector<replay::Sketch> sketches;  ///< For each of the shared steps.
  // Only for changes.
  std::map<std::string, double> bounds;  ///< Its critical path, by `bound_by`.
  /// The sketches with all of one bound longer by `nudge`. What that costs the peers is its part of their
  /// path.
  std::map<std::string, std::vector<replay::Sketch>> nudged;
  KPROF_FIELDS(findings, changes, time, sketches, bounds, nudged)
};

/// All that is kept of a process's replay.
struct ProcessReplay {
  std::optional<std::int64_t> rank;
  bool is_host_only = false;
  StepSums all;
  StepSums kept;    ///< The faithful ones, which all else is about.
  Total waits = 0;  ///< Of streams for each other, and of the host for them.
  Total inferred_waits = 0;
  std::vector<Outcome> outcomes;  ///< The first is that of no change.
  replay::PathTimes path;
  std::vector<replay::SharedStep> shared;  ///< Its last steps, if it has collectives.
  bool has_only_bounds = false;            ///< It stands for the savings of a summary from before replays.
  KPROF_FIELDS(rank, is_host_only, all, kept, waits, inferred_waits, outcomes, path, shared, has_only_bounds)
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
  void find_bounds(const replay::Scenario& scenario, Outcome& outcome) const;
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
