#pragma once

#include <array>
#include <set>

#include "reports/launch_ref.h"

namespace kprof {

/// The sums over some launches.
struct Totals {  // NOLINT(clang-analyzer-optin.performance.Padding): grouped by meaning
  Total launches = 0;
  Total calls = 0;
  Total duration = 0;
  Total tensor_core_duration = 0;
  TensorCoreUse tensor_core = TensorCoreUse::no;  ///< `yes` if any is, else `unknown` if any is.
  std::array<Total, 4> duration_by_direction{};

  // Of the modelled launches.
  bool has_cost = false;
  Total modelled_duration = 0;
  Total flops = 0;
  Total bytes = 0;
  std::array<Total, 4> flops_by_direction{};
  Accuracy accuracy = Accuracy::exact;  ///< The weakest.

  // Of those that have a roofline.
  std::array<Total, 4> duration_by_bound{};
  double limit_ns = 0;
  Excess excess = Excess::none;

  // Of the collectives.
  bool has_message = false;
  Total message_bytes = 0;
  Total message_duration = 0;
  std::optional<double> bus_bytes = 0;  ///< Nothing if a group's size is unknown.

  // For MFU and HFU.
  Total matrix_duration = 0;
  Total unrated_matrix_duration = 0;
  double model_compute_ns = 0;
  double hardware_compute_ns = 0;
  Total window_duration = 0;

  /// The launches of one call must come together, for the call to count once.
  void add(const LaunchRef& ref);

  Total rated_duration() const { return duration - duration_by_bound[0]; }
  std::size_t window_count() const { return windows_.size(); }

 private:
  void add_cost(const LaunchRef& ref, const Cost& cost);
  void add_roofline(const LaunchRef& ref);

  std::int64_t last_call_id_ = absent;
  std::int64_t last_window_id_ = absent;
  std::set<std::int64_t> windows_;
};

}  // namespace kprof
