#pragma once

#include "reports/launch_ref.h"

namespace kprof {

/// The sums over some launches.
struct Totals {
  Total launches = 0;
  Total calls = 0;
  Total duration = 0;
  Total tensor_core_duration = 0;
  TensorCoreUse tensor_core = TensorCoreUse::no;  ///< `yes` if any is, else `unknown` if any is.

  // Of the modelled launches.
  bool has_cost = false;
  Total modelled_duration = 0;
  Total flops = 0;
  Total bytes = 0;
  Accuracy accuracy = Accuracy::exact;  ///< The weakest.

  /// The launches of one call must come together, for the call to count once.
  void add(const LaunchRef& ref);

 private:
  std::int64_t last_call_id_ = absent;
};

}  // namespace kprof
