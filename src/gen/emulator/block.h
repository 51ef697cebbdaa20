#pragma once

#include "gen/emulator/memory.h"
#include "gen/kernel.h"

namespace kprof::gen {

class Machine;

/// When asynchronous instructions take effect. A right kernel gives the same result under each.
enum class Timing : std::uint8_t {
  early,  ///< As they are issued.
  late,   ///< When nothing can go on without them.
  mixed,  ///< TMA early, and the rest late.
};

/// What an emulated kernel gets for a tensor map.
struct alignas(128) EmulatedMap {
  TensorMap map;
  const std::byte* start = nullptr;
};
static_assert(sizeof(EmulatedMap) == 128);

struct BlockSetting {
  std::span<const Region> regions;
  Timing timing = Timing::early;
  int shared_bytes = 0;
  int block = 0;
  int blocks = 0;
};

/// Runs `kernel` on each thread of one block. Throws Error at a fault.
void run_block(Threads& threads, const BlockSetting& setting, BankCounts& counts,
               const std::function<void(Machine&)>& kernel);

}  // namespace kprof::gen
