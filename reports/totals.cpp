#include "reports/totals.h"

#include <algorithm>
#include <utility>

namespace kprof {
namespace {

template <typename Enum>
Total& at(std::array<Total, 4>& sums, Enum key) {
  return sums[static_cast<std::size_t>(key)];
}

}  // namespace

void Totals::add(const LaunchRef& ref) {
  const Launch& launch = ref.launch();
  const Call& call = ref.call();
  const Nanoseconds time = ref.activity().duration;
  ++launches;
  if (std::exchange(last_call_id_, ref.call_id()) != ref.call_id()) ++calls;
  duration += time;
  at(duration_by_direction, call.context.direction) += time;
  if (launch.tensor_core == TensorCoreUse::yes) tensor_core_duration += time;
  tensor_core = std::max(tensor_core, launch.tensor_core);

  // A file has no more windows than calls, so its first call's id keeps theirs apart too.
  const std::int64_t window = ref.source->first_call_id + call.window;
  if (std::exchange(last_window_id_, window) != window && windows_.insert(window).second) {
    window_duration += ref.source->analysis.windows[call.window].length;
  }
  if (const Cost* cost = call.cost()) add_cost(ref, *cost);
  add_roofline(ref);
}

void Totals::add_cost(const LaunchRef& ref, const Cost& cost) {
  const Work& work = ref.launch().work;
  has_cost = true;
  modelled_duration += ref.activity().duration;
  flops += work.flops.value();
  bytes += work.bytes.value();
  at(flops_by_direction, ref.call().context.direction) += work.flops.value();
  accuracy = std::max(accuracy, ref.call().accuracy());

  if (!cost.message) return;
  has_message = true;
  message_duration += ref.activity().duration;
  if (!ref.carries_cost()) return;
  message_bytes += cost.message->bytes.value();
  if (!cost.message->bus_factor) bus_bytes.reset();
  if (bus_bytes) *bus_bytes += *cost.message->bus_factor * static_cast<double>(cost.message->bytes.value());
}

void Totals::add_roofline(const LaunchRef& ref) {
  const Call& call = ref.call();
  const Nanoseconds time = ref.activity().duration;
  const bool is_matrix =
      is_matrix_work(ref.launch().family) || (!call.cost() && ref.launch().tensor_core != TensorCoreUse::no);
  at(duration_by_bound, call.roofline ? call.roofline->bound() : Bound::none) += time;
  if (is_matrix) matrix_duration += time;
  if (!call.roofline) {
    if (is_matrix && (!call.cost() || ref.carries_cost())) unrated_matrix_duration += time;
    return;
  }
  const double part = ref.part_of_call();
  limit_ns += part * call.roofline->limit_ns();
  excess = std::max(excess, call.excess);
  if (!is_matrix) return;
  hardware_compute_ns += part * call.roofline->compute_ns;
  if (call.context.direction != Direction::recompute) model_compute_ns += part * call.roofline->compute_ns;
}

}  // namespace kprof
