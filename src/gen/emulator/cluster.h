#pragma once

#include "gen/emulator/tma.h"

namespace kprof::gen {

/// When asynchronous instructions take effect. A right kernel gives the same result under each.
enum class Timing : std::uint8_t {
  early,  ///< As they are issued.
  late,   ///< When nothing can go on without them.
  mixed,  ///< TMA's loads early, and the rest late.
};

struct ClusterSetting {
  std::span<const Region> regions;
  Timing timing = Timing::early;
  int shared_bytes = 0;
  int first_block = 0;
  int blocks = 0;  ///< Of the whole launch.
};

/// Runs `kernel` on each thread of one block, or of a cluster's blocks together. Throws Error at a fault.
void run_cluster(Threads& threads, const ClusterSetting& setting, BankCounts& counts,
                 const std::function<void(Machine&)>& kernel);

}  // namespace kprof::gen
