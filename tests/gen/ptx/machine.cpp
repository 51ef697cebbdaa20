#include "tests/gen/ptx/machine.h"

#include "core/error.h"

namespace kprof::ptx {
namespace {

constexpr std::int64_t mbarrier_limit = 1 << 20;

std::byte* within(std::span<std::byte> memory, Bits offset, std::size_t bytes) {
  return offset <= memory.size() && bytes <= memory.size() - offset ? memory.data() + offset : nullptr;
}

std::byte* in_regions(std::span<const Region> regions, Bits address, std::size_t bytes, Access access) {
  for (const Region& region : regions) {
    if (access == Access::write && !region.is_writable) continue;
    const Bits offset = address - reinterpret_cast<Bits>(region.start);
    if (std::byte* found = within({region.start, region.bytes}, offset, bytes)) return found;
  }
  return nullptr;
}

Space space_of_generic(Bits address) {
  for (const Space space : {Space::param, Space::local, Space::shared_cluster}) {
    if (address >> 32 == window_of(space) >> 32) return space;
  }
  return Space::global;
}

}  // namespace

void Barrier::complete_if_full(int live_warps) {
  if (arrived == 0 || arrived < (expected != 0 ? expected : live_warps)) return;
  arrived = 0;
  ++phase;
}

Mbarrier::Mbarrier(Bits arrivals) : arrivals_(arrivals), pending_(arrivals) {
  if (arrivals == 0 || arrivals >= mbarrier_limit)
    throw Error("an mbarrier cannot count {} arrivals", arrivals);
}

void Mbarrier::arrive(Bits count) {
  if (count > pending_) throw Error("an mbarrier gets more arrivals than it expects");
  pending_ -= count;
  complete_if_full();
}

void Mbarrier::add_bytes(std::int64_t bytes) {
  bytes_ += bytes;
  if (std::abs(bytes_) >= mbarrier_limit) throw Error("an mbarrier cannot count {} bytes", bytes_);
  complete_if_full();
}

bool Mbarrier::has_completed(Bits parity) const {
  if (parity > 1) throw Error("{} is no parity", parity);
  return parity != parity_;
}

void Mbarrier::complete_if_full() {
  if (pending_ != 0 || bytes_ != 0) return;
  pending_ = arrivals_;
  parity_ ^= 1;
}

Block& Warp::owner_of(Space space, Bits address) const {
  const std::size_t rank = static_cast<std::uint32_t>(address) >> rank_shift;
  if (rank >= cluster->blocks.size() || (space == Space::shared && &cluster->blocks[rank] != block))
    throw Error("the shared address {:#x} is another block's", address);
  if (cluster->blocks[rank].live_warps == 0)
    throw Error("the shared memory of a block that has ended is used");
  return cluster->blocks[rank];
}

std::byte* Warp::memory(Space space, Bits address, std::size_t bytes, Access access, int lane) {
  if (address % bytes != 0) throw Error("the address {:#x} is not a multiple of {}", address, bytes);
  if (space == Space::generic) space = space_of_generic(address);
  const auto offset = static_cast<std::uint32_t>(address);
  std::byte* found = nullptr;
  switch (space) {
    case Space::global: found = in_regions(cluster->regions, address, bytes, access); break;
    case Space::param:
      found = access == Access::read ? within(cluster->parameters, offset, bytes) : nullptr;
      break;
    case Space::local: found = within(local[lane], offset, bytes); break;
    default: found = within(owner_of(space, offset).shared, in_block(offset, 0) - shared_start, bytes);
  }
  if (!found) throw Error("{} bytes at {:#x} are out of bounds, or only to be read", bytes, address);
  return found;
}

Mbarrier& Warp::mbarrier(Space space, Bits address) {
  auto& known = owner_of(space, address).mbarriers;
  const auto found = known.find(memory(space, address, 8, Access::write));
  if (found == known.end()) throw Error("there is no mbarrier at {:#x}", address);
  return found->second;
}

}  // namespace kprof::ptx
