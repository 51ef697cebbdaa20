#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "gen/cuda/backend.h"
#include "gen/cuda/loaders.h"
#include "gen/lower/classify.h"

// The model only ranks schedules. Its figures are round ones from datasheets, for one multiprocessor.

namespace kprof::gen {
namespace {

constexpr double cycles_per_ns = 1.5;
constexpr double l2_bytes_per_cycle = 48;
constexpr double memory_bytes_per_cycle = 12;
constexpr double memory_latency_cycles = 800;
constexpr double launch_cycles = 4000;
constexpr int line_bytes = 128;

double real(std::int64_t number) { return static_cast<double>(number); }

struct TileShape {
  Loop loop;
  int tile_m, tile_n, warps_m, warps_n;
};

constexpr auto tile_shapes = std::to_array<TileShape>({
    {Loop::fma, 128, 128, 4, 2},   {Loop::fma, 128, 64, 2, 2},    {Loop::fma, 64, 128, 2, 2},
    {Loop::fma, 64, 64, 2, 2},     {Loop::fma, 32, 64, 2, 2},     {Loop::fma, 16, 128, 1, 4},
    {Loop::mma, 128, 256, 2, 4},   {Loop::mma, 256, 128, 4, 2},   {Loop::mma, 128, 128, 2, 2},
    {Loop::mma, 128, 128, 4, 2},   {Loop::mma, 256, 64, 4, 1},    {Loop::mma, 128, 64, 2, 2},
    {Loop::mma, 64, 128, 2, 2},    {Loop::mma, 64, 64, 2, 2},     {Loop::mma, 128, 32, 4, 1},
    {Loop::mma, 32, 128, 1, 4},    {Loop::mma, 32, 64, 2, 2},     {Loop::mma, 16, 128, 1, 4},
    {Loop::mma, 16, 64, 1, 2},     {Loop::wgmma, 128, 256, 8, 1}, {Loop::wgmma, 256, 128, 8, 1},
    {Loop::wgmma, 128, 192, 8, 1}, {Loop::wgmma, 128, 128, 8, 1}, {Loop::wgmma, 256, 64, 8, 1},
    {Loop::wgmma, 128, 64, 8, 1},  {Loop::wgmma, 64, 256, 4, 1},  {Loop::wgmma, 64, 128, 4, 1},
    {Loop::wgmma, 64, 64, 4, 1},   {Loop::wgmma, 64, 32, 4, 1},
});

/// What the model needs to know of a contraction under one main loop.
struct Problem {
  const Lowered& lowered;
  const Nest& nest;
  const Target& target;
  Loading a, b;
};

double step_cycles(const Problem& problem, const Schedule& s, double blocks_per_processor) {
  const int size = size_of(problem.nest.a.value->type);
  const double volume = 1.0 * s.tile_m * s.tile_n * s.tile_k;
  const double warp_m = 1.0 * s.tile_m / s.warps_m;
  const double warp_n = 1.0 * s.tile_n / s.warps_n;
  double computing = volume / 128 * (1 + 8 / warp_m + 8 / warp_n);
  if (s.main_loop() == Loop::mma)
    computing = volume * size / (problem.target.sm == 90 ? 2560 : 2048) * (1 + 12 / warp_m + 12 / warp_n);
  if (s.main_loop() == Loop::wgmma)
    computing = volume * size / 4096 * (1 + 16 / warp_n + (s.warps_m == 4 ? 0.15 : 0));

  double loading = 0;
  for (const auto& [side, rows] : {std::pair(&problem.a, s.tile_m), std::pair(&problem.b, s.tile_n)}) {
    const bool is_slow = s.main_loop() != Loop::fma && side->loader == Loader::threads && !s.pack;
    loading += rows * s.tile_k * size / l2_bytes_per_cycle * (is_slow ? 5 : 1);
  }
  const double latency = memory_latency_cycles / (std::max(s.stages - 1, 1) * blocks_per_processor);
  return std::max({computing, loading, latency}) + 0.1 * (loading + latency);
}

double contraction_cost(const Problem& problem, const Schedule& s) {
  const auto& [lowered, nest, target, a, b] = problem;
  const Launch launch = launch_of(lowered, nest, s);
  const double waves = real(ceil_divide(launch.blocks, target.processors));
  const int registers = launch.threads * (s.tile_m * s.tile_n / launch.threads + 80);
  const int resident =
      launch.is_persistent
          ? 1
          : std::clamp(std::min(target.shared_bytes() / launch.shared_bytes, 65536 / registers), 1, 4);
  const double steps = real(part_depth(nest, s) / s.tile_k);
  const double epilogue = (s.tile_m * s.tile_n / 16.0 + memory_latency_cycles) / resident;
  double cycles =
      launch_cycles + waves * (steps * step_cycles(problem, s, std::min<double>(resident, waves)) + epilogue);

  const auto extra_pass = [&](double bytes) {
    return launch_cycles + 2 * bytes / memory_bytes_per_cycle / target.processors;
  };
  if (s.split) cycles += extra_pass(4 * real(nest.outputs()) * s.split);
  for (const auto& [side, operand] : {std::pair(&a, &nest.a), std::pair(&b, &nest.b)}) {
    if (s.pack && side->loader == Loader::threads)
      cycles += extra_pass(real(extent_of(nest.batch) * extent_of(operand->rows)) *
                           real(extent_of(nest.depth)) * size_of(operand->value->type));
  }
  return cycles * (1 + 0.01 * std::abs(std::log2(s.order / 8.0))) / cycles_per_ns;
}

void add_variants(const Problem& problem, Schedule s, Candidates& candidates) {
  const auto& [lowered, nest, target, a, b] = problem;
  const std::int64_t down = ceil_divide(extent_of(nest.rows), s.tile_m);
  const std::int64_t tiles = extent_of(nest.batch) * down * ceil_divide(extent_of(nest.columns), s.tile_n);
  const bool may_pack =
      s.main_loop() != Loop::fma && (a.loader == Loader::threads || b.loader == Loader::threads);
  for (const int split : {0, 2, 3, 4, 6, 8, 16, 32, 64}) {
    s.split = split;
    if (split && (tiles * split > std::int64_t{4} * target.processors || !is_even_split(nest, s))) continue;
    for (const int order : {8, 4, 16}) {
      s.order = order;
      if (order != 8 && (tiles <= target.processors || down <= order / 2)) continue;
      for (s.pack = 0; s.pack <= (may_pack ? 1 : 0); ++s.pack)
        candidates.push_back({s, contraction_cost(problem, s)});
    }
  }
}

Candidates contraction_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  const bool has_tensor_cores = target.sm >= 80 && suits_tensor_cores(nest);
  Candidates candidates;
  for (const auto& [loop, tile_m, tile_n, warps_m, warps_n] : tile_shapes) {
    if ((loop != Loop::fma) != has_tensor_cores || (loop == Loop::wgmma && !target.has_wgmma)) continue;
    const Problem problem{lowered, nest, target, loading_of(nest.a, loop), loading_of(nest.b, loop)};
    Schedule s{.loop = static_cast<int>(loop),
               .tile_m = tile_m,
               .tile_n = tile_n,
               .warps_m = warps_m,
               .warps_n = warps_n};
    if (loop == Loop::fma) {
      for (const int tile_k : {8, 16}) {
        s.tile_k = tile_k;
        add_variants(problem, s, candidates);
      }
      continue;
    }
    if ((!problem.a.is_depth_major && tile_m % 64 != 0) || (!problem.b.is_depth_major && tile_n % 64 != 0))
      continue;
    s.tile_k = line_bytes / size_of(nest.a.value->type);
    for (const int stages : {2, 3, 4, 6, 8}) {
      s.stages = stages;
      if (launch_of(lowered, nest, s).shared_bytes <= target.shared_bytes())
        add_variants(problem, s, candidates);
    }
  }
  return candidates;
}

Candidates streaming_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  const double cycles = 4 * (nest.work() + real(nest.outputs())) / memory_bytes_per_cycle / target.processors;
  Candidates candidates;
  const auto add = [&](const Schedule& s, double preference) {
    const Launch launch = launch_of(lowered, nest, s);
    const double busy = std::min(1.0, real(launch.blocks) * launch.threads / (1024.0 * target.processors));
    candidates.push_back(
        {s, (launch_cycles * (s.split ? 2 : 1) + cycles / busy) * preference / cycles_per_ns});
  };
  if (nest.pattern == Pattern::transpose) {
    for (const auto& [tile_m, tile_n] :
         {std::pair(64, 64), std::pair(32, 64), std::pair(64, 32), std::pair(32, 32)}) {
      const double padded =
          real(round_up(extent_of(nest.rows), tile_m)) * real(round_up(extent_of(nest.columns), tile_n));
      add({.tile_m = tile_m, .tile_n = tile_n},
          padded / real(extent_of(nest.rows) * extent_of(nest.columns)) + 64.0 / tile_m / tile_n);
    }
    return candidates;
  }
  const int width = cuda_run_width(lowered, nest);
  const bool along_depth = nest.term && runs_along_depth(nest);
  for (const int threads : {256, 128, 512}) {
    Schedule s{.tile_n = along_depth ? threads / 32 : threads * width};
    add(s, threads == 256 ? 1 : 1.01);
    s.tile_k = along_depth ? 32 * width : 8;
    for (s.split = 4; nest.term && s.split <= 4096 && s.split <= extent_of(nest.depth) / s.tile_k;
         s.split *= 4) {
      Schedule even = s;
      even.split = static_cast<int>(ceil_divide(extent_of(nest.depth), part_depth(nest, s)));
      if (nest.outputs() * even.split <= 1 << 22) add(even, threads == 256 ? 1 : 1.01);
    }
  }
  return candidates;
}

}  // namespace

Candidates cuda_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  return (nest.pattern == Pattern::contraction ? contraction_schedules : streaming_schedules)(lowered, nest,
                                                                                              target);
}

int cuda_run_width(const Lowered& lowered, const Nest& nest) {
  if (nest.pattern == Pattern::transpose) return 1;
  // Runs are 16 bytes, or as much as the rows' alignment lets one access take.
  const bool along_depth = nest.term && runs_along_depth(nest);
  const Exprs& group = along_depth ? nest.depth : nest.columns;
  if (group.empty()) return 1;
  if (!nest.term)
    return static_cast<int>(std::gcd(Linear(nest.offset).common_divisor(group.back()),
                                     16 / size_of(lowered.buffers[nest.buffer].type)));
  for (const Expr& read : find_all(nest.term, Op::load)) {
    if (reads_along(read, group))
      return static_cast<int>(
          std::gcd(Linear(read->operands[0]).common_divisor(group.back()), 16 / size_of(read->type)));
  }
  return 1;
}

Launch launch_of(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  const std::int64_t outer = std::max(s.split, 1) * extent_of(nest.batch);
  const std::int64_t rows = extent_of(nest.rows);
  const std::int64_t columns = extent_of(nest.columns);
  if (nest.pattern == Pattern::map || nest.pattern == Pattern::reduction) {
    const bool along_depth = nest.term && runs_along_depth(nest);
    const int width = along_depth ? 1 : cuda_run_width(lowered, nest);
    return {.blocks = ceil_divide(outer * rows * ceil_divide(columns, width), s.tile_n / width),
            .threads = along_depth ? 32 * s.tile_n : s.tile_n / width};
  }
  Launch launch{.blocks = outer * ceil_divide(rows, s.tile_m) * ceil_divide(columns, s.tile_n),
                .threads = 32 * s.warps_m * s.warps_n};
  switch (s.main_loop()) {
    case Loop::none:
      launch.threads = 256;
      launch.shared_bytes = 4 * (s.tile_m + 1) * s.tile_n;
      break;
    case Loop::fma: launch.shared_bytes = 2 * 4 * s.tile_k * (s.tile_m + 4 + s.tile_n + 4); break;
    case Loop::mma: launch.shared_bytes = s.stages * (s.tile_m + s.tile_n) * line_bytes; break;
    case Loop::wgmma:
      launch.threads += 128;
      launch.shared_bytes = s.stages * ((s.tile_m + s.tile_n) * line_bytes + 16);
      launch.is_persistent = true;
  }
  return launch;
}

}  // namespace kprof::gen
