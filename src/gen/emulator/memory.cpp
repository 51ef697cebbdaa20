#include "gen/emulator/memory.h"

#include <algorithm>

#include "core/error.h"

namespace kprof::gen {

void check_global(std::span<const Region> regions, const void* address, int bytes, bool writes) {
  const auto place = reinterpret_cast<std::intptr_t>(address);
  const auto offset_in = [&](const Region& r) { return place - reinterpret_cast<std::intptr_t>(r.start); };
  const auto distance = [&](const Region& region) {
    return std::max({std::int64_t{0}, -offset_in(region), offset_in(region) + bytes - region.bytes});
  };
  const Region& nearest = *std::ranges::min_element(regions, {}, distance);
  const char* fault = nullptr;
  if (writes && !nearest.is_writable) fault = "is to an input";
  if (place % bytes != 0) fault = "is misaligned";
  if (distance(nearest) > 0) fault = "is out of bounds";
  if (!fault) return;
  throw Error("a {} of {} bytes at byte {} of {}, which has {}, {}", writes ? "store" : "load", bytes,
              offset_in(nearest), nearest.name, nearest.bytes, fault);
}

SharedMemory::SharedMemory(int bytes, BankCounts& counts)
    : bytes_(bytes, std::byte{0xFF}), written_before_fence_(bytes / chunk + 1), counts_(counts) {}

std::byte* SharedMemory::at(std::uint32_t offset, int bytes) {
  const bool is_inside = std::int64_t{offset} + bytes <= std::ssize(bytes_);
  if (is_inside && offset % bytes == 0) return &bytes_[offset];
  throw Error("an access to {} bytes at byte {} of shared memory, which has {}, is {}", bytes, offset,
              bytes_.size(), is_inside ? "misaligned" : "out of bounds");
}

std::byte* SharedMemory::write(std::uint32_t offset, int bytes) {
  std::byte* place = at(offset, bytes);
  written_before_fence_[offset / chunk] = fences_ + 1;
  return place;
}

const std::byte* SharedMemory::read_async(std::uint32_t offset) {
  const std::byte* place = at(offset, chunk);
  if (written_before_fence_[offset / chunk] > fences_)
    throw Error("wgmma or TMA reads what a thread wrote, with no proxy fence between");
  return place;
}

void SharedMemory::note_access(int thread, int site, std::uint32_t offset, int bytes) {
  Site& state = sites_[{thread / warp_size, site, bytes}];
  auto& own = state.offsets[thread % warp_size];
  own.push_back(offset);
  if (own.size() > 1 || ++state.waiting_lanes < warp_size) return;
  std::array<std::uint32_t, warp_size> offsets{};
  for (int lane = 0; lane < warp_size; ++lane) {
    offsets[lane] = state.offsets[lane].front();
    state.offsets[lane].pop_front();
    if (state.offsets[lane].empty()) --state.waiting_lanes;
  }
  count_banks(offsets, bytes);
}

void SharedMemory::count_banks(std::span<const std::uint32_t> offsets, int bytes) {
  constexpr int banks = 32;
  const std::size_t words = std::max(bytes / 4, 1);
  for (std::size_t first = 0; first < offsets.size(); first += banks / words) {
    const auto phase = offsets.subspan(first, banks / words);
    std::array<int, banks> turns{};
    for (auto lane = phase.begin(); lane != phase.end(); ++lane) {
      const bool is_broadcast =
          std::any_of(phase.begin(), lane, [&](std::uint32_t other) { return other / 4 == *lane / 4; });
      if (!is_broadcast) ++turns[*lane / 4 % banks];
    }
    ++counts_.phases;
    counts_.wavefronts += std::ranges::max(turns);
  }
}

}  // namespace kprof::gen
