#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "gen/cuda/backend.h"
#include "gen/lower/classify.h"

// The model only ranks schedules. Its figures are round ones from datasheets, for one multiprocessor.

namespace kprof::gen {
namespace {

constexpr int warp_threads = 32;
constexpr int warpgroup_warps = 4;
constexpr int word_bytes = 4;
constexpr int widest_access_bytes = 16;
constexpr int line_bytes = 128;
constexpr int register_file = 65536;

constexpr double cycles_per_ns = 1.5;
constexpr double l2_bytes_per_cycle = 48;
constexpr double memory_bytes_per_cycle = 12;
constexpr double memory_latency_cycles = 800;
constexpr double launch_cycles = 4000;
constexpr double epilogue_elements_per_cycle = 16;
constexpr double thread_loader_slowdown = 5;  // against cp.async and TMA
constexpr double unhidden_share = 0.1;        // of a step's loads, which computing does not cover
constexpr double lone_warpgroup_penalty = 0.15;
constexpr double tie_breaker = 0.01;  // favours the usual band and block size
constexpr double saturating_threads = 1024;
constexpr double transpose_setup_elements = 64;

constexpr int registers_besides_sums = 80;
constexpr int max_resident_blocks = 4;
constexpr int usual_band = 8;  // rows of tiles that are walked together
constexpr int usual_threads = 256;
constexpr std::int64_t max_split_waves = 4;
constexpr int max_reduction_parts = 4096;
constexpr int max_partial_sums = 1 << 22;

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

/// A main loop's peak, and what feeding it costs. With a `feed_m` of 12, a warp's tile of 48 rows is 25%
/// slower.
struct Throughput {
  double multiply_adds_per_cycle, feed_m, feed_n;
};

Throughput throughput_of(Loop loop, int element_bytes, const Target& target) {
  if (loop == Loop::fma) return {128, 8, 8};
  if (loop == Loop::mma) return {(target.sm == 90 ? 2560.0 : 2048.0) / element_bytes, 12, 12};
  return {4096.0 / element_bytes, 0, 16};
}

double step_cycles(const Problem& problem, const Schedule& s, double blocks_per_processor) {
  const int size = size_of(problem.nest.a.value->type);
  const double volume = 1.0 * s.tile_m * s.tile_n * s.tile_k;
  const double warp_m = 1.0 * s.tile_m / s.warps_m;
  const double warp_n = 1.0 * s.tile_n / s.warps_n;
  const auto [peak, feed_m, feed_n] = throughput_of(s.main_loop(), size, problem.target);
  const bool is_lone = s.main_loop() == Loop::wgmma && s.warps_m == warpgroup_warps;
  const double computing =
      volume / peak * (1 + feed_m / warp_m + feed_n / warp_n + (is_lone ? lone_warpgroup_penalty : 0));

  double loading = 0;
  for (const auto& [side, rows] : {std::pair(&problem.a, s.tile_m), std::pair(&problem.b, s.tile_n)}) {
    const bool is_slow = s.main_loop() != Loop::fma && side->loader == Loader::threads && !s.pack;
    loading += rows * s.tile_k * size / l2_bytes_per_cycle * (is_slow ? thread_loader_slowdown : 1);
  }
  const double latency = memory_latency_cycles / (std::max(s.stages - 1, 1) * blocks_per_processor);
  return std::max({computing, loading, latency}) + unhidden_share * (loading + latency);
}

double contraction_cost(const Problem& problem, const Schedule& s) {
  const auto& [lowered, nest, target, a, b] = problem;
  const LaunchConfig launch = launch_of(lowered, nest, s);
  const double waves = real(ceil_divide(launch.blocks, target.processors));
  const int registers = launch.threads * (s.tile_m * s.tile_n / launch.threads + registers_besides_sums);
  const int fitting = std::min(target.shared_bytes() / launch.shared_bytes, register_file / registers);
  const int resident = launch.is_persistent ? 1 : std::clamp(fitting, 1, max_resident_blocks);
  const double steps = real(part_depth(nest, s) / s.tile_k);
  const double epilogue =
      (s.tile_m * s.tile_n / epilogue_elements_per_cycle + memory_latency_cycles) / resident;
  double cycles =
      launch_cycles + waves * (steps * step_cycles(problem, s, std::min<double>(resident, waves)) + epilogue);

  const auto extra_pass = [&](double bytes) {
    return launch_cycles + 2 * bytes / memory_bytes_per_cycle / target.processors;
  };
  if (s.split) cycles += extra_pass(word_bytes * real(nest.outputs()) * s.split);
  for (const auto& [side, operand] : {std::pair(&a, &nest.a), std::pair(&b, &nest.b)}) {
    if (s.pack && side->loader == Loader::threads)
      cycles += extra_pass(real(extent_of(nest.batch) * extent_of(operand->rows)) *
                           real(extent_of(nest.depth)) * size_of(operand->value->type));
  }
  return cycles * (1 + tie_breaker * std::abs(std::log2(real(s.order) / usual_band))) / cycles_per_ns;
}

void add_variants(const Problem& problem, Schedule s, Candidates& candidates) {
  const auto& [lowered, nest, target, a, b] = problem;
  const std::int64_t down = ceil_divide(extent_of(nest.rows), s.tile_m);
  const std::int64_t tiles = extent_of(nest.batch) * down * ceil_divide(extent_of(nest.columns), s.tile_n);
  const bool may_pack =
      s.main_loop() != Loop::fma && (a.loader == Loader::threads || b.loader == Loader::threads);
  for (const int split : {0, 2, 3, 4, 6, 8, 16, 32, 64}) {
    s.split = split;
    if (split && (tiles * split > max_split_waves * target.processors || !is_even_split(nest, s))) continue;
    for (const int order : {usual_band, 4, 16}) {
      s.order = order;
      if (order != usual_band && (tiles <= target.processors || down <= order / 2)) continue;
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
    // An operand that tensor cores turn themselves comes in whole lines of 16-bit elements.
    constexpr int line = line_bytes / 2;
    if ((!problem.a.is_depth_major && tile_m % line != 0) ||
        (!problem.b.is_depth_major && tile_n % line != 0))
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
  const double cycles =
      word_bytes * (nest.work() + real(nest.outputs())) / memory_bytes_per_cycle / target.processors;
  Candidates candidates;
  const auto add = [&](const Schedule& s, double preference) {
    const LaunchConfig launch = launch_of(lowered, nest, s);
    const double busy =
        std::min(1.0, real(launch.blocks) * launch.threads / (saturating_threads * target.processors));
    candidates.push_back(
        {s, (launch_cycles * (s.split ? 2 : 1) + cycles / busy) * preference / cycles_per_ns});
  };
  if (nest.pattern == Pattern::transpose) {
    for (const auto& [tile_m, tile_n] :
         {std::pair(64, 64), std::pair(32, 64), std::pair(64, 32), std::pair(32, 32)}) {
      const double padded =
          real(round_up(extent_of(nest.rows), tile_m)) * real(round_up(extent_of(nest.columns), tile_n));
      add({.tile_m = tile_m, .tile_n = tile_n},
          padded / real(extent_of(nest.rows) * extent_of(nest.columns)) +
              transpose_setup_elements / tile_m / tile_n);
    }
    return candidates;
  }
  const int width = cuda_run_width(lowered, nest);
  const bool along_depth = runs_along_depth(nest);
  for (const int threads : {usual_threads, 128, 512}) {
    const double preference = threads == usual_threads ? 1 : 1 + tie_breaker;
    Schedule s{.tile_n = along_depth ? threads / warp_threads : threads * width};
    add(s, preference);
    s.tile_k = along_depth ? warp_threads * width : 8;
    for (s.split = 4;
         nest.term && s.split <= max_reduction_parts && s.split <= extent_of(nest.depth) / s.tile_k;
         s.split *= 4) {
      Schedule even = s;
      even.split = static_cast<int>(ceil_divide(extent_of(nest.depth), part_depth(nest, s)));
      if (nest.outputs() * even.split <= max_partial_sums) add(even, preference);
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
  // A run is as much as the rows' alignment lets one access take.
  const bool along_depth = runs_along_depth(nest);
  const Exprs& group = along_depth ? nest.depth : nest.columns;
  if (group.empty()) return 1;
  const auto aligned_width = [&](const Expr& offset, Type type) {
    return static_cast<int>(
        std::gcd(Linear(offset).common_divisor(group.back()), widest_access_bytes / size_of(type)));
  };
  if (!nest.term) return aligned_width(nest.offset, lowered.buffers[nest.buffer].type);
  for (const Expr& read : find_all(nest.term, Op::load)) {
    if (reads_along(read, group)) return aligned_width(read->operands[0], read->type);
  }
  return 1;
}

LaunchConfig launch_of(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  const std::int64_t outer = std::max(s.split, 1) * extent_of(nest.batch);
  const std::int64_t rows = extent_of(nest.rows);
  const std::int64_t columns = extent_of(nest.columns);
  if (nest.pattern == Pattern::map || nest.pattern == Pattern::reduction) {
    const bool along_depth = runs_along_depth(nest);
    const int width = along_depth ? 1 : cuda_run_width(lowered, nest);
    return {.blocks = ceil_divide(outer * rows * ceil_divide(columns, width), s.tile_n / width),
            .threads = along_depth ? warp_threads * s.tile_n : s.tile_n / width};
  }
  LaunchConfig launch{.blocks = outer * ceil_divide(rows, s.tile_m) * ceil_divide(columns, s.tile_n),
                      .threads = warp_threads * s.warps_m * s.warps_n};
  // The sizes of shared memory follow the layouts in runtime/, with their padding and barriers.
  switch (s.main_loop()) {
    case Loop::none:
      launch.threads = usual_threads;
      launch.shared_bytes = word_bytes * (s.tile_m + 1) * s.tile_n;
      break;
    case Loop::fma: launch.shared_bytes = 2 * word_bytes * s.tile_k * (s.tile_m + 4 + s.tile_n + 4); break;
    case Loop::mma: launch.shared_bytes = s.stages * (s.tile_m + s.tile_n) * line_bytes; break;
    case Loop::wgmma:
      launch.threads += warpgroup_warps * warp_threads;  // the producer
      launch.shared_bytes = s.stages * ((s.tile_m + s.tile_n) * line_bytes + 16);
      launch.is_persistent = true;
  }
  return launch;
}

}  // namespace kprof::gen
