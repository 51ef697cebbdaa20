#include <algorithm>
#include <tuple>

#include "analysis/id_index.h"
#include "analysis/losses/shuffled_times.h"
#include "analysis/passes.h"
#include "trace/grid.h"

namespace kprof {
namespace {

/// Correlation ids repeat between processes, and on AMD even within one.
ApiCallId launch_record_of(const Activity& activity, const Trace& trace, const IdIndex<ApiCallId>& calls) {
  const auto fitness = [&](ApiCallId id) {
    const ApiCall& call = trace.api_calls[id];
    const bool is_earlier = !activity.start || call.start <= *activity.start;
    return std::tuple(call.external_id == activity.external_id, is_earlier,
                      is_earlier ? call.start : -call.start);
  };
  ApiCallId best = absent;
  for (const auto& [correlation, id] : calls.find(activity.correlation)) {
    if (activity.process != absent && trace.process_of(trace.api_calls[id].thread) != activity.process)
      continue;
    if (best == absent || fitness(id) > fitness(best)) best = id;
  }
  return best;
}

bool has_impossible_block(const Activity& activity) {
  constexpr double most_threads = 1024;
  const auto [x, y, z] = activity.geometry.block;
  return 1.0 * x * y * z > most_threads;
}

/// Some versions of the profiler write every kernel's block as its grid, and its grid, in threads, as its
/// block.
void settle_amd_grids(Trace& trace) {
  const bool is_swapped = std::ranges::any_of(trace.activities, has_impossible_block);
  for (Activity& kernel : trace.activities) {
    const ApiCall* record = trace.record_of(kernel);
    if (is_swapped) std::swap(kernel.geometry.grid, kernel.geometry.block);
    if (is_swapped || (record && record->kind == ApiCall::Kind::launch_by_threads))
      count_grid_in_blocks(kernel.geometry);
  }
}

}  // namespace

Trace in_order(Trace trace) {
  const IdIndex<ApiCallId> calls(trace.api_calls, &ApiCall::correlation);
  for (Activity& activity : trace.activities) {
    activity.record = launch_record_of(activity, trace, calls);
    const ApiCall* record = trace.record_of(activity);
    activity.in_graph |= activity.kind == Activity::Kind::graph || (record && record->launches_graph());
  }
  if (trace.vendor == Vendor::amd) mend_shuffled_replays(trace);
  const auto order = [](const Activity& a) { return std::tie(a.start, a.correlation, a.device, a.stream); };
  if (!std::ranges::is_sorted(trace.activities, {}, order))
    std::ranges::stable_sort(trace.activities, {}, order);
  return trace;
}

Trace normalised(Trace trace) {
  trace = in_order(std::move(trace));
  for (Activity& activity : trace.activities) {
    const ApiCall* record = trace.record_of(activity);
    if (record && record->geometry != absent && activity.geometry.grid[0] == 0)
      activity.geometry = trace.geometries[record->geometry];
  }
  if (trace.vendor == Vendor::amd) settle_amd_grids(trace);

  trace.devices.push_back({.architecture = {trace.vendor}});
  for (Device& device : trace.devices) {
    if (device.name.empty()) device.name = unnamed_device;
  }
  return trace;
}

}  // namespace kprof
