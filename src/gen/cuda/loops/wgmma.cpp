// Contractions by wgmma, in persistent blocks whose first warpgroup loads.

#include <array>

#include "gen/cuda/backend.h"
#include "gen/cuda/tiles.h"

namespace kprof::gen::cuda {
namespace {

constexpr auto shapes = std::to_array<TileShape>({{128, 256, 8, 1},
                                                  {256, 128, 8, 1},
                                                  {128, 192, 8, 1},
                                                  {128, 128, 8, 1},
                                                  {256, 64, 8, 1},
                                                  {128, 64, 8, 1},
                                                  {64, 256, 4, 1},
                                                  {64, 128, 4, 1},
                                                  {64, 64, 4, 1},
                                                  {64, 32, 4, 1}});
constexpr int run_width = 8;
constexpr int warpgroup_warps = 4;
constexpr int barrier_bytes = 16;  // of a stage
constexpr double operand_bytes_per_cycle = 4096;
constexpr double lone_warpgroup_idle_share = 0.15;

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::contraction || !target.has_wgmma || !suits_tensor_cores(nest, target))
    return {};
  TileModel model(lowered, nest, target, wgmma_loop, Loader::tma);
  for (const TileShape& shape : shapes) {
    model.add_rings(shape, {.multiply_adds_per_cycle = operand_bytes_per_cycle / size_of(nest.a.value->type),
                            .feed_m = 0,
                            .feed_n = 16,
                            .idle_share = shape.warps_m == warpgroup_warps ? lone_warpgroup_idle_share : 0});
  }
  return model.candidates;
}

std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  return repack_slow_operands(lowered, nest, Loader::tma);
}

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  LaunchConfig config =
      tiled_launch(nest, s, s.stages * ((s.tile_m + s.tile_n) * line_bytes + barrier_bytes));
  config.threads += warpgroup_warps * warp_threads;  // the producer
  config.is_persistent = true;
  return config;
}

TensorMap boxed(const Loading& loading, int tile_rows, int tile_k) {
  TensorMap map = loading.map;
  map.box = {tile_k, loading.is_depth_major ? tile_rows : tile_k};
  return map;
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  const Loading a = loading_of(source.lowered, nest.a, Loader::tma);
  const Loading b = loading_of(source.lowered, nest.b, Loader::tma);
  source.prelude.paste("cuda/runtime/ptx_sm90.cuh");
  source.instructions.insert(
      wgmma_instruction(nest.a.value->type, s.tile_n, !a.is_depth_major, !b.is_depth_major));
  source.runtime.paste("cuda/runtime/wgmma.cuh");
  emit_tiles(source, nest, s, Loader::tma, run_width);
  return {.function = "run_wgmma",
          .maps = {boxed(a, s.tile_m, s.tile_k), boxed(b, s.tile_n, s.tile_k)},
          .is_greedy = true};
}

}  // namespace

const MainLoop wgmma_loop{schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
