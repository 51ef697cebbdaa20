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

class Rater {
 public:
  Rater(const CallTable& table, const Call& call, const Device& device, const Peaks& peaks)
      : table_(table), call_(call), cost_(*call.cost()), device_(device), peaks_(peaks) {}

  /// Adds to `proved` the launches whose rate shows that they use tensor cores.
  CallRating rate(std::vector<LaunchId>& proved) const {
    const auto carrier =
        std::ranges::find_if(call_.launches, [&](LaunchId id) { return launch(id).work != Work(); });
    if (carrier == call_.launches.end()) return {};

    Execution execution{.dtype = cost_.dtype,
                        .is_matrix_work = is_matrix_work(launch(*carrier).family),
                        .tflops = static_cast<double>(cost_.work.flops.value()) / (1000 * duration_)};
    const bool is_too_fast = execution.is_matrix_work && needs_tensor_cores(execution.tflops);
    for (const LaunchId id : call_.launches) {
      const Launch& each = launch(id);
      const bool is_proved =
          is_too_fast && each.tensor_core == TensorCoreUse::unknown && each.work.flops != 0;
      if (is_proved) proved.push_back(id);
      execution.on_tensor_cores |=
          is_proved || (each.tensor_core == TensorCoreUse::yes && each.work != Work());
    }

    const std::optional<Roofline> roofline = roofline_of(cost_.work, execution, peaks_);
    if (!roofline || roofline->limit_ns() <= duration_) return {roofline};
    const Excess excess = likely_cause(*roofline);
    const double efficiency = roofline->limit_ns() / duration_;
    const bool is_disproved = (excess == Excess::estimate && efficiency > most_efficiency_of_estimate) ||
                              (excess == Excess::peak && efficiency > most_efficiency_of_exact_cost);
    return {is_disproved ? std::nullopt : roofline, excess, is_disproved};
  }

 private:
  const Launch& launch(LaunchId id) const { return table_.launches[id]; }

  bool saves_flops() const {
    return std::ranges::any_of(call_.launches, [&](LaunchId id) {
      return launch(id).family == Family::conv && launch(id).traits.saves_flops;
    });
  }

  /// Only FLOPs that were really done prove anything. A guessed type could be any type.
  bool needs_tensor_cores(double tflops) const {
    if (cost_.accuracy == Accuracy::upper_bound || saves_flops()) return false;
    const Dtype dtype = cost_.accuracy == Accuracy::exact ? cost_.dtype : Dtype::unknown;
    return tflops > most_without_tensor_cores(dtype, device_.architecture, peaks_) &&
           std::ranges::none_of(call_.launches,
                                [&](LaunchId id) { return launch(id).tensor_core == TensorCoreUse::yes; });
  }

  /// Does the part that memory cannot have delivered in time fit the largest cache of its generation?
  bool cache_could_explain(const Roofline& roofline) const {
    const double speedup = roofline.memory_ns / duration_;
    return speedup <= most_cache_speedup &&
           static_cast<double>(cost_.work.bytes.value()) * (1 - 1 / speedup) <=
               largest_cache_bytes(device_.architecture);
  }

  Excess likely_cause(const Roofline& roofline) const {
    const bool by_compute = roofline.compute_ns > duration_;
    if (by_compute && saves_flops()) return Excess::winograd_or_fft;
    if (cost_.accuracy == Accuracy::upper_bound) return Excess::estimate;
    if (!by_compute && cache_could_explain(roofline)) return Excess::cache;
    return cost_.accuracy == Accuracy::assumed ? Excess::estimate : Excess::peak;
  }

  const CallTable& table_;
  const Call& call_;
  const Cost& cost_;
  const Device& device_;
  const Peaks& peaks_;
  const double duration_ = static_cast<double>(call_.duration);
};

}  // namespace

Ratings rate_calls(const CallTable& table, const PeakTable& peaks) {
  Ratings ratings;
  for (const Device& device : table.trace.devices)
    ratings.peaks.push_back(peaks.find(device.name, device.architecture, device.resources));
  if (table.is_host_only()) return ratings;

  ratings.calls.resize(table.calls.size());
  for (const CallId id : table.calls.ids()) {
    const Call& call = table.calls[id];
    const DeviceId device = table.launches[call.launches.front()].device;
    if (device == absent || !ratings.peaks[device] || !call.has_rate() || call.cost()->leaves_device)
      continue;
    ratings.calls[id] = Rater(table, call, table.trace.devices[device], ratings.peaks[device]->peaks)
                            .rate(ratings.too_fast_without_tensor_cores);
  }
  return ratings;
}

}  // namespace kprof
