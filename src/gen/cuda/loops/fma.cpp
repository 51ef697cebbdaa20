// Contractions by fused multiply-add, for the types and targets that tensor cores leave out.

#include <array>

#include "gen/cuda/tiles.h"

namespace kprof::gen::cuda {
namespace {

constexpr auto shapes = std::to_array<TileShape>(
    {{128, 128, 4, 2}, {128, 64, 2, 2}, {64, 128, 2, 2}, {64, 64, 2, 2}, {32, 64, 2, 2}, {16, 128, 1, 4}});
constexpr Throughput throughput{.multiply_adds_per_cycle = fma_per_cycle, .feed_m = 8, .feed_n = 8};
constexpr int run_width = 4;
constexpr int steps_held = 2;
constexpr int padding_words = 4;  // after each line of an operand

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::contraction || suits_tensor_cores(nest, target)) return {};
  TileModel model(lowered, nest, target, fma_loop, Loader::threads);
  for (const TileShape& shape : shapes) {
    for (const int tile_k : {8, 16}) model.add(shape, tile_k, 0, throughput);
  }
  return model.candidates;
}

std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  return repack_slow_operands(lowered, nest, Loader::threads);
}

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  return tiled_launch(nest, s,
                      steps_held * s.tile_k * word_bytes * (s.tile_m + s.tile_n + 2 * padding_words));
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  source.runtime.paste("cuda/runtime/fma.cuh");
  emit_tiles(source, nest, s, Loader::threads, run_width);
  return {"run_fma"};
}

}  // namespace

const MainLoop fma_loop{schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
