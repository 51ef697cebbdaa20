#include <algorithm>

#include "analysis/passes.h"

namespace kprof {
namespace {

/// A cache is at most so many times as fast as memory.
constexpr double most_cache_speedup = 10;
/// Cards run above the clock that their peaks are quoted at, and users may set peaks to what is reached in
/// practice. So an exact cost must be far over the limit for it or its time to be surely wrong.
constexpr double most_efficiency_of_estimate = 1.1;
constexpr double most_efficiency_of_exact_cost = 2;

bool saves_flops(const CallTable& table, const Call& call) {
  return std::ranges::any_of(call.launches, [&](LaunchId id) {
    return table.launches[id].family == Family::conv && table.launches[id].traits.saves_flops;
  });
}

/// Only FLOPs that were really done prove anything. A guessed type could be any type.
bool needs_tensor_cores(const CallTable& table, const Call& call, double tflops, const Device& device,
                        const Peaks& peaks) {
  const Cost& cost = *call.cost();
  if (cost.accuracy == Accuracy::upper_bound || saves_flops(table, call)) return false;
  const Dtype dtype = cost.accuracy == Accuracy::exact ? cost.dtype : Dtype::unknown;
  const auto uses_them = [&](LaunchId id) { return table.launches[id].tensor_core == TensorCoreUse::yes; };
  return tflops > most_without_tensor_cores(dtype, device.architecture, peaks) &&
         std::ranges::none_of(call.launches, uses_them);
}

Excess likely_cause(const CallTable& table, const Call& call, const Roofline& roofline,
                    const Device& device) {
  const Cost& cost = *call.cost();
  const bool by_compute = roofline.compute_ns > static_cast<double>(call.running_time());
  if (by_compute && saves_flops(table, call)) return Excess::winograd_or_fft;
  if (cost.accuracy == Accuracy::upper_bound) return Excess::estimate;
  // Does the part that memory cannot have delivered in time fit the largest cache of its generation?
  const double speedup = roofline.memory_ns / static_cast<double>(call.running_time());
  const double undelivered = static_cast<double>(cost.work.bytes.value()) * (1 - 1 / speedup);
  if (!by_compute && speedup <= most_cache_speedup && undelivered <= largest_cache_bytes(device.architecture))
    return Excess::cache;
  return cost.accuracy == Accuracy::assumed ? Excess::estimate : Excess::peak;
}

/// Adds to `proved` the launches whose rate shows that they use tensor cores.
CallRating rate_call(const CallTable& table, const Call& call, const Device& device, const Peaks& peaks,
                     std::vector<LaunchId>& proved) {
  const auto has_work = [&](LaunchId id) { return table.launches[id].work != Work(); };
  const auto carrier = std::ranges::find_if(call.launches, has_work);
  if (carrier == call.launches.end()) return {};
  const Cost& cost = *call.cost();
  const auto duration = static_cast<double>(call.running_time());
  Execution execution{.dtype = cost.dtype,
                      .is_matrix_work = is_matrix_work(table.launches[*carrier].family),
                      .tflops = static_cast<double>(cost.work.flops.value()) / (1000 * duration)};
  const bool is_too_fast =
      execution.is_matrix_work && needs_tensor_cores(table, call, execution.tflops, device, peaks);
  for (const LaunchId id : call.launches) {
    const Launch& each = table.launches[id];
    const bool is_proved = is_too_fast && each.tensor_core == TensorCoreUse::unknown && each.work.flops != 0;
    if (is_proved) proved.push_back(id);
    execution.on_tensor_cores |= is_proved || (each.tensor_core == TensorCoreUse::yes && has_work(id));
  }
  const std::optional<Roofline> roofline = roofline_of(cost.work, execution, peaks);
  if (!roofline || roofline->limit_ns() <= duration) return {roofline};

  const Excess excess = likely_cause(table, call, *roofline, device);
  const double efficiency = roofline->limit_ns() / duration;
  const bool is_disproved = (excess == Excess::estimate && efficiency > most_efficiency_of_estimate) ||
                            (excess == Excess::peak && efficiency > most_efficiency_of_exact_cost);
  return {is_disproved ? std::nullopt : roofline, excess, is_disproved};
}

}  // namespace

Ratings rate_calls(const CallTable& table, const PeaksByDevice& peaks) {
  Ratings ratings;
  if (table.is_host_only()) return ratings;

  ratings.calls.resize(table.calls.size());
  for (const CallId id : table.calls.ids()) {
    const Call& call = table.calls[id];
    const DeviceId device = table.launches[call.launches.front()].device;
    if (device == absent || !peaks[device] || !call.has_rate() || call.cost()->leaves_device) continue;
    ratings.calls[id] = rate_call(table, call, table.trace.devices[device], peaks[device]->peaks,
                                  ratings.too_fast_without_tensor_cores);
  }
  return ratings;
}

}  // namespace kprof
