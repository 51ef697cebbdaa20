#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/op_tree.h"

// The passes of `analyse`, in the order that it runs them. A pass may read the parts of calls and launches
// that earlier ones returned. Most only return a part of their own; those that take a table to change say so.

namespace kprof {

class Steps;
class TrainingLoops;

/// Ties each activity to its launch record, and puts them in order of time. Doing so again changes nothing.
Trace in_order(Trace trace);

/// Does that, and takes out the other differences between formats: counts grids in blocks, and adds a last
/// device for any that is not described.
Trace normalised(Trace trace);

/// Ties replayed kernels to the calls that they were captured from, where the trace has those.
Trace with_own_captures(Trace trace, const OpCatalog& catalog);

/// For a trace without GPU work: an activity for each op's self time, in order.
ByLaunch<Activity> host_rows(const Trace& trace, const SpanIndex& spans);

/// Groups the launches into calls, by the op around each one's launch record.
CallTable attribute_launches(const Trace& trace, const OpTree& ops);

/// Each launch's device, and what its name and machine code tell.
ByLaunch<KernelFacts> describe_kernels(const Trace& trace, const OpTree& ops, const TensorCoreRules& rules);

/// Each call's caller and context, and each backward call's forward op.
ByCall<CallOrigin> find_origins(const CallTable& table, const OpTree& ops, const TrainingLoops& loops,
                                const Steps& steps);

struct Batches {
  std::set<Batch> distinct;  ///< `calls` points into it.
  ByCall<CallBatch> calls;
};

/// What the serving step of each call works on.
Batches find_batches(const CallTable& table, const Steps& steps);

struct Costs {
  std::deque<Estimate> estimates;  ///< Each distinct one once. `calls` points into it.
  ByCall<CallCost> calls;
  ByLaunch<LaunchCost> launches;

  const Estimate* keep(Estimate estimate) { return &estimates.emplace_back(std::move(estimate)); }
};

/// Each call's estimate, and each launch's family and its part of the cost.
Costs estimate_costs(const CallTable& table, const OpTree& ops);

/// Where a pass puts what the trace does not have.
struct Additions {
  StringPool& strings;  ///< The trace's.
  std::deque<Estimate>& estimates;
  Diagnostics& diagnostics;
};

/// Finds each kernel's role in the model's layers, and makes a call of each that has no cost yet. Throws
/// FileError if no step fits the model.
CallTable with_model_costs(CallTable table, const Steps& steps, const ServedModel& model,
                           const PeaksByDevice& peaks, Additions additions);

/// PyTorch's op for every collective is `record_param_comms`. This names each by its kind.
CallTable with_collectives_named(CallTable table, StringPool& strings);

/// Gives kernels whose op is unknown the op that launched the same run of kernels elsewhere in the trace.
/// That can join several calls into one, so the result is a new table.
CallTable infer_ops(CallTable table);

/// A launch that has no place on a device's timeline: its kernel is missing, or that kernel's times are.
struct LostLaunch {
  Place place;
  Nanoseconds done_by = max_time;  ///< When the host next had waited for the whole device.
};

struct Losses {
  /// Damage to warn of, and when on the host it happened.
  struct Sign {
    Anomaly anomaly;
    std::string_view detail;
    Nanoseconds time;
  };

  ByCall<CallLoss> calls;
  ByLaunch<LaunchLoss> launches;
  std::vector<LostLaunch> lost;  ///< In order of time.
  std::vector<Sign> signs;
};

/// The launches whose kernels the trace lacks, and the kernels whose times cannot be true.
Losses find_lost_work(const CallTable& table, const OpTree& ops, const Steps& steps);

struct Overlaps {
  ByCall<CallOverlap> calls;
  ByLaunch<LaunchOverlap> launches;
};

/// The time that kernels have in common with the one ahead of them in their stream.
Overlaps find_overlaps(const CallTable& table);

/// Bytes that depend on routing are a bound. This lowers it to what memory can deliver in the kernel's time.
void cap_routed_bytes(CallTable& table, const PeaksByDevice& peaks, std::deque<Estimate>& estimates);

/// For an excerpt that is not the last: where its stretch ends and the next begins. Nothing if it is too
/// short.
std::optional<Handover> choose_cut(const CallTable& table, const Steps& steps, const Handover& before);

struct Timeline {
  ByCall<CallStep> calls;
  ByLaunch<LaunchTime> launches;
  ByWindow<Window> windows;
  std::vector<Stall> stalls;
  std::vector<DeviceStep> steps;
  StepEnds step_ends;
  LaunchCount own_work;
  Nanoseconds end_of_start_up = -max_time;
};

/// Cuts each device's time into a window for each step, and tells where the time of each went.
Timeline build_timeline(const CallTable& table, const OpTree& ops, const Steps& steps,
                        const std::vector<LostLaunch>& lost, Interval owned, const Handover& before);

/// Pairs allocations with their frees, and tells what each block is for. Null if there is nothing to tell.
std::shared_ptr<const MemoryUse> follow_memory(const CallTable& table, const OpTree& ops,
                                               const TrainingLoops& loops, const Steps& steps, Interval owned,
                                               const Handover& before);

struct Ratings {
  ByCall<CallRating> calls;
  std::vector<LaunchId> too_fast_without_tensor_cores;  ///< Of those whose names do not tell.
};

/// Sets each call that has a cost against its device's peaks.
Ratings rate_calls(const CallTable& table, const PeaksByDevice& peaks);

}  // namespace kprof
