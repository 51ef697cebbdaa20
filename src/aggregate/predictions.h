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
};

/// What takes most of a critical path.
struct Bottleneck {
  std::string name;  ///< See `bound_by`.
  double share = 0;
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
  /// Those that the figures rest on: the faithful ones, and of peers those that they share.
  Total steps() const { return basis().steps; }
  /// To half of the steps or more. Otherwise it has no critical path, and predicts nothing.
  bool is_faithful() const { return kept_.steps > 0 && 2 * kept_.steps >= all_.steps; }
  bool predicts() const { return is_faithful() && !has_long_unknown_waits_; }
  bool has_only_bounds() const;
  /// Per step, of those that the figures rest on.
  double measured() const;
  double replayed() const;

  Total waits = 0;
  Total inferred_waits = 0;
  Total joined = 0;                   ///< Processes that are replayed together with peers.
  bool has_lone_collectives = false;  ///< Just one process has any.
  /// Some ranks wait for others that they are not replayed with, as a pipeline's stages do.
  bool is_rough = false;
  bool has_gpu_work = false;

  // These need a faithful replay.
  Prediction with_findings(const FindingSet& ids) const;
  /// The digest has replays of those changes.
  Prediction with_changes(const std::string& text) const;
  /// Likewise. It has the critical path too, which is for no change.
  Bottleneck bottleneck(const std::string& changes = "") const;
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

    StepSums sums() const;
    template <typename Item>
    std::span<const Item> common(const ProcessReplay& member, const std::vector<Item>& by_shared_step) const;
    /// Of its peers, given each one's sketches.
    replay::Passage passage(auto sketches_of) const;
    double time(auto sketches_of) const;
  };
  using Choose = std::function<const Outcome&(const ProcessReplay&)>;

  const StepSums& basis() const { return is_faithful() ? used_ : all_; }
  static void admit(const ProcessReplay& process, std::vector<Cohort>& alike);
  void join(Cohort cohort);
  double predict(const Choose& choose) const;

  std::vector<Cohort> cohorts_;
  StepSums all_;
  StepSums kept_;
  StepSums used_;
  bool has_long_unknown_waits_ = false;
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
