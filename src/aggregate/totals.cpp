#include "aggregate/totals.h"

namespace kprof {
namespace {

Total& at(std::array<Total, 4>& sums, auto key) { return sums[static_cast<std::size_t>(key)]; }

}  // namespace

void WindowSums::add(const Window& window) {
  ++count;
  length += window.length;
  time += window.time;
  lacks_work |= !window.is_whole();
  prefill_tokens += window.prefill_tokens.value_or(0);
  with_prefill_tokens += window.prefill_tokens ? 1 : 0;
  decode_tokens += window.decode_tokens.value_or(0);
  with_decode_tokens += window.decode_tokens ? 1 : 0;
}

void RunningTotals::add(const LaunchRef& ref) {
  sums.add(ref);
  touched_.insert(ref.window_number());
  if (std::exchange(last_call_, ref.call_id()) != ref.call_id()) ++calls;
  at(duration_by_direction, ref.call().context.direction) += ref.duration();
  merge_into(tensor_core, ref.launch().tensor_core);
  if (const Cost* cost = ref.cost()) add_cost(ref, *cost);
  add_roofline(ref);
}

void RunningTotals::add_cost(const LaunchRef& ref, const Cost& cost) {
  has_cost = true;
  at(flops_by_direction, ref.call().context.direction) += ref.launch().work.flops.value();
  merge_into(accuracy, ref.call().accuracy());
  has_message |= cost.message.has_value();
  if (!cost.message || !ref.carries_rate()) return;
  if (!cost.message->bus_factor) bus_bytes.reset();
  if (bus_bytes) *bus_bytes += *cost.message->bus_factor * static_cast<double>(cost.message->bytes.value());
}

void RunningTotals::add_roofline(const LaunchRef& ref) {
  const Call& call = ref.call();
  const Nanoseconds time = ref.activity().duration - ref.launch().overlap;
  const bool is_matrix =
      is_matrix_work(ref.launch().family) || (!call.cost() && ref.launch().tensor_core != TensorCoreUse::no);
  at(duration_by_bound, call.roofline ? call.roofline->bound() : Bound::none) += time;
  merge_into(excess, call.excess);
  WindowSums& of_windows = sums_for(ref.window());
  if (is_matrix) of_windows.matrix_duration += time;
  if (!call.roofline) {
    if (is_matrix && (!call.cost() || ref.carries_cost())) of_windows.unrated_matrix_duration += time;
    of_windows.lacks_work |= is_matrix && call.is_disproved && call.excess == Excess::peak;
    return;
  }
  const double part = ref.part_of_call();
  limit_ns += part * call.roofline->limit_ns();
  if (!is_matrix) return;
  merge_into(of_windows.compute_accuracy, call.accuracy());
  of_windows.matrix_memory_ns += part * call.roofline->memory_ns;
  of_windows.matrix_limit_ns += part * call.roofline->limit_ns();
  of_windows.has_routed_bytes |= call.cost()->is_routed;
  of_windows.hardware_compute_ns += part * call.roofline->compute_ns;
  if (call.context.direction != Direction::recompute)
    of_windows.model_compute_ns += part * call.roofline->compute_ns;
}

void RunningTotals::merge(const RunningTotals& other) {
  merge_into<Totals>(*this, other);
  touched_.merge(other.touched_);
}

void RunningTotals::finish(std::span<const Window> final_windows) {
  for (const auto& [begin, end] : touched_.runs()) {
    for (const Window& window : final_windows.subspan(begin, end - begin)) {
      sums_for(window).add(window);
      merge_into(has_slow_step, window.is_slow);
      merge_into(has_warm_up, window.is_warm_up);
      merge_into(peak_allocated, window.peak_allocated);
      merge_into(peak_reserved, window.peak_reserved);
    }
  }
  touched_ = {};
}

}  // namespace kprof
