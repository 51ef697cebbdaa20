#pragma once

#include "analysis/calls.h"

namespace kprof {

/// The work that the GPU's counters measured. Absent where they do not tell all of it.
struct MeasuredWork {
  std::int64_t flops = absent;
  std::int64_t bytes = absent;  ///< To and from DRAM.
};

class Measurements {
 public:
  Measurements() = default;
  explicit Measurements(const CallTable& table);

  bool is_empty() const { return launches_.empty(); }
  /// Counters see only kernels. A copy or memset does no FLOPs, and is taken to move no bytes if it is a
  /// helper.
  MeasuredWork of(LaunchId launch) const { return is_empty() ? MeasuredWork() : launches_[launch]; }
  /// Of all its launches.
  MeasuredWork of(CallId call) const { return is_empty() ? MeasuredWork() : calls_[call]; }

 private:
  ByLaunch<MeasuredWork> launches_;
  ByCall<MeasuredWork> calls_;
};

}  // namespace kprof
