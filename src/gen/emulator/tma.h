#pragma once

#include "gen/emulator/machine.h"
#include "gen/emulator/memory.h"
#include "gen/tensor_map.h"

// What TMA copies. These throw Error at what the hardware would not take.

namespace kprof::gen {

/// What an emulated kernel gets for a tensor map.
struct alignas(128) EmulatedMap {
  /// With the driver's checks.
  EmulatedMap(const TensorMap& layout, void* buffer);

  TensorMap map;
  std::byte* start;
};
static_assert(sizeof(EmulatedMap) == 128);

/// What lies outside the tensor becomes 0, and still counts. Returns the bytes.
std::int64_t load_box(const EmulatedMap& source, const BoxPlace& place, std::span<const Region> regions,
                      SharedMemory& shared, std::uint32_t offset);

void store_box(const EmulatedMap& target, const BoxPlace& place, std::span<const Region> regions,
               SharedMemory& shared, std::uint32_t offset);

}  // namespace kprof::gen
