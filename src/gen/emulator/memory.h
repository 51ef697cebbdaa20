#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "gen/emulator/threads.h"

namespace kprof::gen {

/// A buffer that a kernel was given.
struct Region {
  std::string name;
  const std::byte* start = nullptr;
  std::int64_t bytes = 0;
  bool is_writable = false;
};

/// Throws Error unless the access is aligned to its size and lies within a region that allows it.
void check_global(std::span<const Region> regions, const void* address, int bytes, bool writes);

/// A warp's access to shared memory goes in phases of 128 bytes. Without a conflict each takes one wavefront.
struct BankCounts {
  std::int64_t phases = 0;
  std::int64_t wavefronts = 0;

  std::int64_t conflicts() const { return wavefronts - phases; }
};

/// A block's shared memory. What has not been written reads as NaN. Wrong accesses throw Error.
class SharedMemory {
 public:
  SharedMemory(int bytes, BankCounts& counts);

  std::byte* at(std::uint32_t offset, int bytes);

  /// For a write by a thread, which TMA and wgmma do not see before a proxy fence.
  std::byte* write(std::uint32_t offset, int bytes);
  /// A chunk, for wgmma or TMA.
  const std::byte* read_async(std::uint32_t offset);
  void fence() { ++fences_; }

  /// Counts an instruction once all lanes of the thread's warp have been at `site`.
  void note_access(int thread, int site, std::uint32_t offset, int bytes);
  void count_banks(std::span<const std::uint32_t> offsets, int bytes);

  static constexpr int chunk = 16;

 private:
  struct Site {
    std::array<std::deque<std::uint32_t>, warp_size> offsets;
    int waiting_lanes = 0;
  };

  std::vector<std::byte> bytes_;
  std::vector<std::int64_t> written_before_fence_;  // for each chunk, the fence that it needs
  std::int64_t fences_ = 0;
  std::map<std::array<int, 3>, Site> sites_;
  BankCounts& counts_;
};

/// The 128-byte swizzle of TMA and wgmma, which is a function of the address.
constexpr std::uint32_t swizzle(std::uint32_t address) { return address ^ (address >> 7 & 7) << 4; }

}  // namespace kprof::gen
