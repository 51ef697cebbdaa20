#pragma once

#include <array>
#include <bit>
#include <map>
#include <span>

#include "tests/gen/ptx/module.h"

// What instructions act on. A wrong access throws Error.

namespace kprof::ptx {

constexpr int warp_size = 32;

/// A bit for each lane of a warp.
using Lanes = std::uint32_t;

enum class Space : std::uint8_t { generic, global, param, local, shared, shared_cluster };

/// Where a state space lies among generic addresses. Those of global memory are the host's own.
constexpr Bits window_of(Space space) {
  if (space == Space::generic || space == Space::global) return 0;
  return static_cast<Bits>(std::min(space, Space::shared)) << 60;
}

// As on an H100, a shared address has its block's rank in the top byte, and the first KiB is the system's.
constexpr int rank_shift = 24;
constexpr Bits shared_start = 1024;

/// Global memory that a launch may use.
struct Region {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  bool is_writable = false;
};

/// What `bar` and `barrier.cluster` count warps on.
struct Barrier {
  int arrived = 0;
  int expected = 0;  ///< 0 for all that have not exited.
  Bits phase = 0;

  void complete_if_full(int live_warps);
};

class Mbarrier {
 public:
  explicit Mbarrier(Bits arrivals);

  void arrive(Bits count);
  /// Positive for bytes that are expected, and negative for those that have come.
  void add_bytes(std::int64_t bytes);
  bool has_completed(Bits parity) const;

 private:
  void complete_if_full();

  Bits arrivals_;
  Bits pending_;
  std::int64_t bytes_ = 0;
  Bits parity_ = 0;
};

struct Block {
  int number = 0;
  int rank = 0;
  int live_warps = 0;
  std::vector<std::byte> shared;
  std::array<Barrier, 16> barriers;
  std::map<const std::byte*, Mbarrier> mbarriers;
};

/// Blocks that run together. A launch without clusters has one block in each.
struct Cluster {
  std::span<const Region> regions;
  std::span<std::byte> parameters;
  std::vector<Block> blocks;
  int live_warps = 0;
  Barrier barrier;
};

struct Address {
  Space space = Space::generic;
  Register base = 0;
  Bits offset = 0;
  std::vector<Register> coordinates;  ///< In a tensor.
};

enum class Access : std::uint8_t { read, write };

struct Warp {
  Cluster* cluster = nullptr;
  Block* block = nullptr;
  int number = 0;  ///< Within its block.
  std::vector<std::array<Bits, warp_size>> registers;
  std::array<std::vector<std::byte>, warp_size> local;
  std::array<Bits, warp_size> carries{};
  Lanes active = 0;                   ///< Those that run the present instruction.
  Bits block_phase = 0;               ///< In which it last arrived at a barrier of its block.
  std::optional<Bits> cluster_phase;  ///< The same for its cluster, until it has waited.

  Bits& operator()(Register which, int lane) { return registers[which][lane]; }
  int first_lane() const { return std::countr_zero(active); }

  void for_each_lane(auto act) const {
    for (Lanes rest = active; rest != 0; rest &= rest - 1) act(std::countr_zero(rest));
  }

  Bits locate(const Address& address, int lane) const {
    return registers[address.base][lane] + address.offset;
  }

  /// The address must be a multiple of `bytes`.
  std::byte* memory(Space space, Bits address, std::size_t bytes, Access access, int lane = 0);
  std::byte* memory(const Address& address, std::size_t bytes, Access access, int lane) {
    return memory(address.space, locate(address, lane), bytes, access, lane);
  }

  /// The block that a shared address is in.
  Block& owner_of(Space space, Bits address) const;
  Mbarrier& mbarrier(Space space, Bits address);
};

/// The same place in the shared memory of the block of this rank.
constexpr Bits in_block(Bits address, Bits rank) { return address % (1 << rank_shift) | rank << rank_shift; }

/// The swizzle of TMA and wgmma for rows of 32, 64 or 128 bytes: bits from 7 up flip those from 4 up.
constexpr Bits swizzle(Bits address, Bits row_bytes) { return address ^ (address / 8 & (row_bytes - 16)); }

}  // namespace kprof::ptx
