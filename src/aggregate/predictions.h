#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/digest.h"
#include "analysis/replay/join.h"

namespace kprof {

/// What a step would take, per step and process.
struct Prediction {
  double time = 0;
  /// A rank has no replay of just these findings, so it counts with those of them that it has one for.
  bool is_partial = false;
  std::string bound;  ///< What takes most of the critical path: gpu, communication, host or data.
  double bound_share = 0;
};

struct PathRow {
  replay::PathName name;
  Total time = 0;                    ///< Per step.
  std::optional<std::int64_t> rank;  ///< That has most of it, if ranks were replayed together.
};

/// The replays of all the processes of a digest, with peers joined at their collectives. It points into the
/// digest.
class Job {
 public:
  explicit Job(const Digest& digest);

  const StepSums& all() const { return all_; }
  const StepSums& kept() const { return kept_; }
  /// Is the replay faithful to half of the steps or more? Otherwise it predicts nothing.
  bool predicts() const { return kept_.steps > 0 && 2 * kept_.steps >= all_.steps; }
  bool has_only_bounds() const;
  /// Per step, of those that the figures rest on.
  double measured() const;
  double replayed() const;

  Total waits = 0;
  Total inferred_waits = 0;
  Total joined = 0;     ///< Processes that are replayed together with peers...
  Total unmatched = 0;  ///< ...and those with collectives that are not, though there are others.
  bool has_lone_collectives = false;  ///< Just one process has any.

  // These need `predicts`.
  Prediction with_findings(const FindingSet& ids) const;
  /// Nothing if a summary was made without those changes.
  std::optional<Prediction> with_changes(const std::string& text) const;
  /// From the longest down. The rows add up to `replayed`, rounded.
  std::vector<PathRow> critical_path() const;

 private:
  /// Processes that are replayed together, or one alone.
  struct Cohort {
    std::vector<const ProcessReplay*> members;
    std::int64_t first_step = 0;  ///< The numbers of the shared steps that all have.
    std::int64_t last_step = 0;
    std::optional<replay::Peers> peers;
    replay::Passage unchanged;

    double replayed() const;
    template <typename Item>
    std::span<const Item> common(const ProcessReplay& member, const std::vector<Item>& by_shared_step) const;
    replay::Passage passage(const std::vector<const Outcome*>& outcomes) const;
  };
  using Choose = std::function<const Outcome*(const ProcessReplay&)>;

  static void admit(const ProcessReplay& process, std::vector<Cohort>& alike);
  void join(Cohort cohort);
  std::optional<Prediction> predict(const Choose& choose) const;

  std::vector<Cohort> cohorts_;
  StepSums all_;
  StepSums kept_;
};

/// Per step and process. Without a prediction, it has no savings.
struct PricedFinding {
  const MergedFinding* merged;
  std::optional<Total> saving;
  std::optional<Total> saving_so_far;  ///< Together with those before it.
  bool is_partial = false;             ///< Of that. See `Prediction`.
};

/// From the greatest saving down.
std::vector<PricedFinding> priced_findings(const Digest& digest, const Job& job);

}  // namespace kprof
