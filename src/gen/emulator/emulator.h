#pragma once

#include "gen/emulator/cluster.h"
#include "gen/run/host_device.h"

namespace kprof::gen {

/// Runs a CUDA kernel's own text on the host, block after block or cluster after cluster. A deadlock or a
/// wrong access throws Error.
class Emulator : public HostDevice {
 public:
  Emulator() : HostDevice({}) {}

  Runner load(const Kernel& kernel) override;
  /// Its times would say nothing about a GPU.
  std::function<double()> stopwatch(const Work& work) override;

  // These apply to the runs that follow.
  Timing timing = Timing::early;
  bool reverses_warps = false;
  int multiprocessors = 2;  ///< So few that a persistent block takes several tiles of even a small problem.
  std::optional<std::int64_t> rows;  ///< If they vary: fewer than the capacity. Later ones are out of bounds.

  BankCounts banks;  ///< Of all runs so far.
};

}  // namespace kprof::gen
