#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/changes.h"
#include "aggregate/pricing.h"
#include "aggregate/typical_step.h"

namespace kprof {

/// What is asked of the replay, besides the price of each finding.
struct ReplayNeeds {
  std::vector<replay::Change> changes;  ///< To be made together.
  bool has_path = false;
  bool has_typical_step = false;
};

struct StoredReplays {
  std::vector<ProcessReplay> processes;
  replay::MatchesByChange matches;
  KPROF_FIELDS(processes, matches)
};

/// The replays of the chosen steps. A trace's graphs are kept until it is finished, and no longer.
class Replays {
 public:
  StoredReplays stored;
  /// Of the process that waits least for its peers. Summaries do not store it.
  std::shared_ptr<const TypicalStep> typical_step;

  void add(const Selection& selection, const advice::Claimants& claimants, const ReplayNeeds& needs);
  void merge(const Replays& other);
  /// Prices the findings, and gives back those that are worth telling.
  std::vector<advice::Finding> finish(std::vector<advice::Finding> findings, const ReplayNeeds& needs,
                                      const std::string& file, std::optional<std::int64_t> rank);
  /// Has every process been replayed with these changes?
  bool has(std::span<const replay::Change> changes) const;
  /// Stored ones may not be.
  bool is_sound() const;

 private:
  void offer(std::shared_ptr<const TypicalStep> step);

  std::vector<std::shared_ptr<const replay::Graph>> graphs_;  // one for each process, or for each stretch
  bool has_stretches_ = false;
};

}  // namespace kprof
