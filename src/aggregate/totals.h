#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "aggregate/sums.h"
#include "aggregate/window_set.h"

namespace kprof {

/// The sums over the windows that some launches fall in.
struct WindowSums {
  Total count = 0;
  Total length = 0;
  WallTime time;
  // The least time for those launches' matrix FLOPs, without and with recomputation.
  ExactSum model_compute_ns;
  ExactSum hardware_compute_ns;
  Accuracy compute_accuracy = Accuracy::exact;  ///< The weakest of those FLOPs.
  bool lacks_work = false;                      ///< The trace lost launches of these windows, or their times.
  bool has_routed_bytes = false;
  Total matrix_duration = 0;          ///< Of the launches that may be matrix work...
  Total unrated_matrix_duration = 0;  ///< ...and of those among them that have no roofline.
  // The least time for their matrix work: for its bytes, and for all of it.
  ExactSum matrix_memory_ns;
  ExactSum matrix_limit_ns;
  // The tokens of those that are serving steps and tell them, and how many do.
  Total prefill_tokens = 0, with_prefill_tokens = 0;
  Total decode_tokens = 0, with_decode_tokens = 0;
  KPROF_FIELDS(count, length, time, model_compute_ns, hardware_compute_ns, compute_accuracy, matrix_duration,
               unrated_matrix_duration, lacks_work, matrix_memory_ns, matrix_limit_ns, has_routed_bytes,
               prefill_tokens, with_prefill_tokens, decode_tokens, with_decode_tokens)

  void add(const Window& window);
  /// Nothing unless all tell both kinds.
  std::optional<Total> tokens() const {
    const bool is_known = count > 0 && with_prefill_tokens == count && with_decode_tokens == count;
    return is_known ? std::optional(prefill_tokens + decode_tokens) : std::nullopt;
  }
  Total mean_of(Total sum) const { return sum / std::max<Total>(count, 1); }
};

/// All that is known of some launches together.
struct Totals {  // NOLINT(clang-analyzer-optin.performance.Padding): grouped by meaning
  Sums sums;
  Total calls = 0;
  TensorCoreUse tensor_core = TensorCoreUse::no;  ///< `yes` if any is, else `unknown` if any is.
  std::array<Total, 4> duration_by_direction{};

  // Of the modelled launches.
  bool has_cost = false;
  std::array<Total, 4> flops_by_direction{};
  Accuracy accuracy = Accuracy::exact;  ///< The weakest.

  // Of those that have a roofline.
  std::array<Total, 4> duration_by_bound{};
  ExactSum limit_ns;
  Excess excess = Excess::none;

  // Of the collectives.
  bool has_message = false;
  std::optional<ExactSum> bus_bytes = ExactSum();  ///< Nothing if a group's size is unknown.

  // Of their windows.
  WindowSums steady;
  WindowSums unsteady;
  bool has_warm_up = false;
  bool has_slow_step = false;
  std::int64_t peak_allocated = absent;
  std::int64_t peak_reserved = absent;

  KPROF_FIELDS(sums, calls, tensor_core, duration_by_direction, has_cost, flops_by_direction, accuracy,
               duration_by_bound, limit_ns, excess, has_message, bus_bytes, steady, unsteady, has_warm_up,
               has_slow_step, peak_allocated, peak_reserved)

  Total operator[](SumName name) const { return sums.values[name.index]; }
  /// Not if a summary among the files is older than the sum.
  bool knows(SumName name) const { return !sums.is_partial[name.index]; }

  /// A rate from this much of the time would mislead, if that is the smaller part.
  bool is_sliver(Total part) const { return 2 * part < (*this)["duration"] - (*this)["untimed_duration"]; }
  Total rated_duration() const { return duration_by_bound[1] + duration_by_bound[2] + duration_by_bound[3]; }
  /// Warm-up, and work outside steps, count only in a group that has nothing else.
  const WindowSums& windows() const { return steady.count > 0 ? steady : unsteady; }
};

/// Totals that are being counted. A window counts once however many of its launches are added, and is known
/// only when all of its trace has been read. So until `finish`, it has just the windows' numbers.
class RunningTotals : public Totals {
 public:
  /// The launches of one call must come together, for the call to count once.
  void add(const LaunchRef& ref);
  /// Both are unfinished and of one trace, or both are finished.
  void merge(const RunningTotals& other);
  void finish(std::span<const Window> final_windows);

 private:
  WindowSums& sums_for(const Window& window) { return window.is_steady ? steady : unsteady; }
  void add_cost(const LaunchRef& ref, const Cost& cost);
  void add_roofline(const LaunchRef& ref);

  std::int64_t last_call_ = absent;
  WindowSet touched_;
};

}  // namespace kprof
