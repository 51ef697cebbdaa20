// Contractions by mma.sync.

#include <array>

#include "gen/cuda/tiles.h"

namespace kprof::gen::cuda {
namespace {

constexpr auto shapes = std::to_array<TileShape>({{128, 256, 2, 4},
                                                  {256, 128, 4, 2},
                                                  {128, 128, 2, 2},
                                                  {128, 128, 4, 2},
                                                  {256, 64, 4, 1},
                                                  {128, 64, 2, 2},
                                                  {64, 128, 2, 2},
                                                  {64, 64, 2, 2},
                                                  {128, 32, 4, 1},
                                                  {32, 128, 1, 4},
                                                  {32, 64, 2, 2},
                                                  {16, 128, 1, 4},
                                                  {16, 64, 1, 2}});
constexpr int run_width = 8;

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::contraction || !suits_tensor_cores(nest, target)) return {};
  const Throughput throughput{
      .multiply_adds_per_cycle = mma_per_cycle(target, nest.a.value->type), .feed_m = 12, .feed_n = 12};
  TileModel model(lowered, nest, target, mma_loop, Loader::cp_async);
  for (const TileShape& shape : shapes) model.add_rings(shape, throughput);
  return model.candidates;
}

std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  return repack_slow_operands(lowered, nest, Loader::cp_async);
}

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  return tiled_launch(nest, s, s.stages * (s.tile_m + s.tile_n) * line_bytes);
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  source.prelude.paste("cuda/runtime/ptx_sm80.cuh");
  source.runtime.paste("cuda/runtime/mma.cuh");
  emit_tiles(source, nest, s, Loader::cp_async, run_width);
  return {"run_mma"};
}

}  // namespace

const MainLoop mma_loop{schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
