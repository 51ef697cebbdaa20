#include "ops/devices/occupancy.h"

#include <algorithm>
#include <array>

namespace kprof {
namespace {

struct Multiprocessor {
  int version;  // this one, and later ones up to the next row
  std::int64_t threads;
  std::int64_t blocks;
  std::int64_t shared_kib;
};

constexpr auto multiprocessors = std::to_array<Multiprocessor>({
    {60, 2048, 32, 64},
    {61, 2048, 32, 96},
    {75, 1024, 16, 64},
    {80, 2048, 32, 164},
    {86, 1536, 16, 100},
    {89, 1536, 24, 100},
    {90, 2048, 32, 228},
    {110, 1536, 24, 228},
    {120, 1536, 24, 100},
});

constexpr std::int64_t warp_size = 32;

std::int64_t round_up(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit * unit; }

std::int64_t stated_or(std::int64_t stated, std::int64_t usual) {
  return stated >= usual / 8 && stated <= 8 * usual ? stated : usual;
}

}  // namespace

std::optional<double> occupancy(const BlockNeeds& block, Architecture architecture,
                                const DeviceResources& resources) {
  const int version = 10 * architecture.major + architecture.minor;
  if (architecture.vendor != Vendor::nvidia || version < multiprocessors.front().version) return std::nullopt;
  if (block.threads <= 0 || block.registers_per_thread <= 0 || block.shared_bytes < 0) return std::nullopt;
  const Multiprocessor& usual =
      *std::prev(std::ranges::upper_bound(multiprocessors, version, {}, &Multiprocessor::version));

  const std::int64_t warps = round_up(block.threads, warp_size) / warp_size;
  const std::int64_t most_warps = stated_or(resources.max_threads, usual.threads) / warp_size;

  // Each quarter of a multiprocessor (half, on sm_60) has its own registers, handed to warps 256 at a time.
  const std::int64_t parts = version == 60 ? 2 : 4;
  const std::int64_t registers_per_warp = round_up(block.registers_per_thread * warp_size, 256);
  const std::int64_t warps_by_registers =
      stated_or(resources.registers, 65536) / parts / registers_per_warp * parts;

  // From Ampere on, the system keeps 1 KiB of shared memory for each block.
  const std::int64_t shared =
      version >= 80 ? round_up(block.shared_bytes + 1024, 128) : round_up(block.shared_bytes, 256);
  const std::int64_t blocks_by_shared =
      stated_or(resources.shared_bytes, usual.shared_kib * 1024) / std::max<std::int64_t>(shared, 1);

  const std::int64_t blocks = std::min({stated_or(resources.max_blocks, usual.blocks), most_warps / warps,
                                        warps_by_registers / warps, blocks_by_shared});
  return static_cast<double>(blocks * warps) / static_cast<double>(most_warps);
}

}  // namespace kprof
