#include "reports/tables/figures.h"

#include <algorithm>
#include <numeric>

#include "ops/devices/occupancy.h"

namespace kprof::figures {
namespace {

Cell over(double amount, Total ns) { return ns == 0 ? Cell() : amount / static_cast<double>(ns); }

const Message* message_of(const LaunchRef& ref) {
  return ref.carries_cost() && ref.cost()->message ? &*ref.cost()->message : nullptr;
}

std::string_view explanation_of(Excess excess) {
  switch (excess) {
    case Excess::none: break;
    case Excess::cache: return "above the device's limit, probably because its data was in the cache";
    case Excess::winograd_or_fft:
      return "above the device's limit: a Winograd or FFT convolution does fewer FLOPs than are counted";
    case Excess::estimate:
      return "above the device's limit, so its cost, which is assumed or an upper bound, is too high";
    case Excess::peak:
      return "above the device's limit; its peaks may be wrong, or the trace may lack part of the call";
  }
  return {};
}

bool is_mostly_rated(const Totals& group) {
  return group.limit_ns.value() > 0 && !group.is_sliver(group.rated_duration());
}

/// Zero if it is too little to give the group a rate.
Total time_with_rates(const Totals& group) {
  const Total time = group["modelled_duration"] - group["rateless_duration"];
  return group.is_sliver(time) ? 0 : time;
}

/// A link's bandwidth is that of the collectives alone, whatever else the group holds.
Total message_time(const Totals& group) {
  return 2 * group["message_duration"] < group["communication_duration"] ? 0 : group["message_duration"];
}

Cell utilisation(const Totals& group, double compute_ns) {
  const WindowSums& sums = group.windows();
  const bool is_known =
      compute_ns > 0 && !sums.lacks_work && 20 * sums.unrated_matrix_duration <= sums.matrix_duration;
  return is_known ? over(compute_ns, sums.length) : Cell();
}

}  // namespace

Cell ratio(Total part, Total whole) { return over(static_cast<double>(part), whole); }
Cell tflops(Total flops, Total ns) { return flops == 0 ? Cell() : ratio(flops, 1000 * ns); }
Cell gbytes_per_s(Total bytes, Total ns) { return bytes == 0 ? Cell() : ratio(bytes, ns); }

Cell call_tflops(const LaunchRef& ref) {
  return ref.carries_rate() ? tflops(ref.cost()->work.flops.value(), ref.call().duration) : Cell();
}

Cell call_gbytes_per_s(const LaunchRef& ref) {
  return ref.carries_rate() ? gbytes_per_s(ref.cost()->work.bytes.value(), ref.call().duration) : Cell();
}

Cell call_efficiency(const LaunchRef& ref) {
  return ref.carries_cost() && ref.call().roofline
             ? over(ref.call().roofline->limit_ns(), ref.call().duration)
             : Cell();
}

Cell call_message_bytes(const LaunchRef& ref) {
  return message_of(ref) ? Total{message_of(ref)->bytes.value()} : Cell();
}

Cell call_algorithm_bandwidth(const LaunchRef& ref) {
  return message_of(ref) && ref.carries_rate() ? ratio(message_of(ref)->bytes.value(), ref.call().duration)
                                               : Cell();
}

Cell call_bus_bandwidth(const LaunchRef& ref) {
  const Message* message = message_of(ref);
  if (!message || !message->bus_factor || !ref.carries_rate()) return {};
  return over(*message->bus_factor * static_cast<double>(message->bytes.value()), ref.call().duration);
}

Cell reason(const LaunchRef& ref) {
  const Call& call = ref.call();
  if (ref.launch().is_garbled) return "its times are lost or cannot be true, so it has no rates";
  if (!call.is_timed && call.cost()) {
    return ref.activity().kind == Activity::Kind::host
               ? "the op only queued work for a GPU, whose time is not in the trace"
               : "the trace lost a kernel of its call, or that kernel's time, so it has no rates";
  }
  if (call.excess != Excess::none) return explanation_of(call.excess);
  if (!call.cost()) return std::get<NoCost>(*call.estimate).reason;
  if (!call.cost()->caveat.empty()) return call.cost()->caveat;
  return call.attribution == Attribution::inferred
             ? Cell("arguments taken from the same run of kernels elsewhere")
             : Cell();
}

Cell start(const LaunchRef& ref) {
  const auto time = ref.activity().start;
  return time && ref.trace().origin ? Total{*time - *ref.trace().origin} : Cell();
}

Cell occupancy(const LaunchRef& ref) {
  if (ref.launch().device == absent) return {};
  const Device& device = ref.trace().devices[ref.launch().device];
  const auto& [grid, block, registers, shared_bytes] = ref.activity().geometry;
  const auto threads =
      static_cast<std::int64_t>(std::min<Total>(Total{block[0]} * block[1] * block[2], INT32_MAX));
  const std::optional<double> share =
      kprof::occupancy({threads, registers, shared_bytes}, device.architecture, device.resources);
  return share ? *share : Cell();
}

Cell group_tflops(const Totals& group) {
  return tflops(group["flops"] - group["rateless_flops"], time_with_rates(group));
}

Cell group_gbytes_per_s(const Totals& group) {
  return gbytes_per_s(group["bytes"] - group["rateless_bytes"], time_with_rates(group));
}

Cell group_algorithm_bandwidth(const Totals& group) {
  return ratio(group["message_bytes"] - group["rateless_message_bytes"], message_time(group));
}

Cell group_bound(const Totals& group) {
  if (!is_mostly_rated(group)) return {};
  const auto& times = group.duration_by_bound;
  return name_of(static_cast<Bound>(std::max_element(times.begin() + 1, times.end()) - times.begin()));
}

Cell group_efficiency(const Totals& group) {
  return is_mostly_rated(group) ? over(group.limit_ns.value(), group.rated_duration()) : Cell();
}

Cell group_excess(const Totals& group) {
  return group.excess == Excess::none ? Cell() : name_of(group.excess);
}

Cell group_bus_bandwidth(const Totals& group) {
  return group.has_message && group.bus_bytes ? over(group.bus_bytes->value(), message_time(group)) : Cell();
}

Cell wall(const Totals& group) {
  return group.windows().length == 0 ? Cell() : group.windows().length / group.windows().count;
}

// Rounding the running sums, and not the parts, keeps the parts adding up to the whole.
Cell wall_part(const Totals& group, Use first, Use last) {
  const WindowSums& sums = group.windows();
  if (sums.time.total() == 0) return {};
  const auto mean_of_first = [&](std::size_t parts) {
    return std::accumulate(sums.time.parts.begin(), sums.time.parts.begin() + parts, Total{0}) / sums.count;
  };
  return mean_of_first(static_cast<std::size_t>(last) + 1) - mean_of_first(static_cast<std::size_t>(first));
}

Cell exposed(const LaunchRef& ref) {
  return ref.activity().start && !ref.launch().is_garbled && ref.activity().kind != Activity::Kind::host
             ? Total{ref.launch().exposed}
             : Cell();
}

Cell group_exposed(const Totals& group) {
  return group.windows().time.total() == 0 ? Cell() : group["exposed"];
}

Cell mfu(const Totals& group) { return utilisation(group, group.windows().model_compute_ns.value()); }
Cell hfu(const Totals& group) { return utilisation(group, group.windows().hardware_compute_ns.value()); }

Accuracy utilisation_accuracy(const Totals& group) {
  const WindowSums& sums = group.windows();
  return sums.unrated_matrix_duration > 0 ? Accuracy::assumed : sums.compute_accuracy;
}

}  // namespace kprof::figures
