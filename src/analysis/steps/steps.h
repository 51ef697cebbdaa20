#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "analysis/calls.h"
#include "analysis/steps/training_loop.h"
#include "analysis/stretch.h"
#include "ops/serving/engine.h"

namespace kprof {

/// A step on the host. Without a number it is a time that belongs to no step: evaluation, or start-up.
struct Step : Interval {
  std::int64_t number = absent;
  Phase phase = Phase::none;
  bool compiles = false;
  bool updates = false;  ///< An optimizer takes a step in it.
  Engine engine = Engine::none;
  Batch batch;  ///< If it is an engine's.
};

/// The steps of each process. A step covers all its threads, since the backward pass runs on another than the
/// one that marks it.
class Steps {
 public:
  /// Takes the first of these that the trace has: ranges named `step_range`, a serving engine's marks, the
  /// profiler's steps, ranges named like "step 7", the optimizer's steps, and calls of the model. Throws
  /// FileError if `step_range` is given and names no range.
  Steps(const CallTable& table, const OpTree& ops, const TrainingLoops& loops, std::string_view step_range,
        const Handover& before);

  /// The ranges that mark steps.
  const std::set<SpanId>& ranges() const { return ranges_; }
  bool is_step(SpanId range) const { return ranges_.contains(range); }
  /// Null between them, and for a place without a thread.
  const Step* at(Place place) const;

  Engine engine() const { return engine_; }

  // For a recording, which has one process.
  /// With any evaluation still in them.
  std::span<const Step> as_found() const { return as_found_; }
  std::size_t most_lead() const { return most_lead_; }

 private:
  const Trace& trace_;
  std::map<std::int64_t, std::vector<Step>> steps_;  // by process, in order
  std::set<SpanId> ranges_;
  Engine engine_ = Engine::none;
  std::vector<Step> as_found_;
  std::size_t most_lead_ = SIZE_MAX;
};

}  // namespace kprof
