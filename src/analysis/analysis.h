#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/calls.h"
#include "analysis/counters/measured.h"
#include "analysis/stretch.h"
#include "ops/catalog.h"
#include "ops/serving/engine.h"

namespace kprof {

struct MemoryUse;
struct ServedModel;
using PeaksByDevice = ById<DeviceId, std::optional<DevicePeaks>>;

/// A trace and all that follows from it. docs/contributing.md draws how its parts refer to each other.
struct Analysis : CallTable {
  ByWindow<Window> windows;
  std::vector<Stall> stalls;
  std::vector<DeviceStep> steps;  ///< The numbered windows, in order on each device.
  StepEnds step_ends;
  std::set<SpanId> step_ranges;             ///< The ranges that mark steps.
  std::vector<SlowStep> slowest_steps;      ///< One for each device that has slow steps.
  std::optional<SpanIndex> spans;           ///< Always there once the analysis is done.
  std::shared_ptr<const MemoryUse> memory;  ///< Null if the trace tells of no allocations.
  Measurements measured;
  PeaksByDevice peaks;
  Engine engine = Engine::none;
  bool has_model = false;   ///< Its configuration was given.
  Diagnostics diagnostics;  ///< The trace's, and what the analysis found.
  /// In a trace without steps, when the first matrix work begins. Copies and waits before it are start-up.
  Nanoseconds end_of_start_up = -max_time;

  Interval owned{-max_time, max_time};  ///< Of a stretch, the time that it speaks for. See stretch.h.
  LaunchCount own_work;                 ///< Of the calls that it made in that time.
  std::optional<Handover> next;         ///< For the stretch after it.

  // What the calls point into.
  std::unique_ptr<Trace> kept_trace;  ///< Only a CounterJoin changes it.
  std::deque<Estimate> estimates;
  std::set<Batch> batches;
};

/// What kprof knows beyond the trace. Users can extend it.
struct Knowledge {
  TensorCoreRules tensor_core_rules;
  OpCatalog ops;
  PeakTable peaks;
  std::string step_range;  ///< The name of the ranges that are steps, with wildcards. Empty to find them.
  std::shared_ptr<const ServedModel> model;
  // For whoever reads the traces.
  std::vector<std::filesystem::path> captures;
  std::shared_ptr<const Trace> counters;  ///< Another run, whose kernels have measurements.
};

/// Traces that tell which ops a graph replays: those of its capture, or of the same job without graphs.
struct Captures {
  std::function<std::vector<Trace>(std::optional<std::int64_t> rank)> read;
  bool were_asked_for = false;  ///< If they fit no replay, that is an error.
};

/// Ties replayed kernels to the calls that they were captured from, and copies those calls and their ops into
/// the trace. Throws FileError.
Trace with_captures(Trace trace, const Captures& captures, const OpCatalog& catalog);

/// Runs all the passes on a whole trace. Throws FileError if `step_range` names no range, or the model does
/// not fit.
Analysis analyse(Trace trace, const Knowledge& knowledge = {});

/// Analyses an excerpt of a long recording, from where the stretch before it left off. Nothing if the excerpt
/// is too short to hold a stretch and its margins. Which steps are steady is only a guess, until
/// `judge_steps` has seen the steps of all stretches.
std::optional<Analysis> analyse_stretch(Trace excerpt, const Knowledge& knowledge, const Handover& before);

}  // namespace kprof
