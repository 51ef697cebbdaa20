// Products with low-bit weights by fused multiply-add, for all that tensor cores leave out.

#include "gen/cuda/loaders.h"
#include "gen/cuda/packing.h"
#include "gen/lower/axes.h"

namespace kprof::gen::cuda {
namespace {

constexpr int warp_depth = 128;
constexpr int warps = 8;
constexpr int levels_bytes = 128;
constexpr double decoding_instructions = 5;  // for each weight
constexpr double instructions_per_row = 1.25;

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  const int activations = warps * s.tile_m * warp_depth * word_bytes;
  return {.blocks = tile_count(nest, s),
          .threads = warp_threads * warps,
          .shared_bytes = std::max(levels_bytes + activations, decode_sums_bytes(s))};
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (!nest.low_bit || !decode_mma_loop.schedules(lowered, nest, target).empty()) return {};
  Candidates candidates;
  for (int tile_m = 1; tile_m <= 8 && tile_m < 2 * extent_of(nest.rows); tile_m *= 2) {
    for (const int warps_n : {1, 2, 4}) {
      const Schedule s{.tile_m = tile_m,
                       .tile_n = warp_threads * warps_n,
                       .tile_k = warp_depth * warps / warps_n,
                       .warps_n = warps_n,
                       .warps_k = warps / warps_n,
                       .pack = 1};
      const double instructions =
          1.0 * s.tile_n * s.tile_k * (decoding_instructions + instructions_per_row * tile_m);
      add_decode_splits(candidates, lowered, nest, target, s, launch(lowered, nest, s),
                        instructions / fma_per_cycle);
    }
  }
  return candidates;
}

/// Each lane has a column, and a chunk has neighbours in depth.
std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  const int per_word = 8 * word_bytes / nest.low_bit.value().bits;
  constexpr int words = chunk_bytes / word_bytes;
  const Expr panel = lowered.new_axis("panel", packed_extent(nest.columns) / warp_threads);
  const Expr chunk = lowered.new_axis("chunk", packed_extent(nest.depth) / words / per_word);
  const Expr lane = lowered.new_axis("column", warp_threads);
  const Expr word = lowered.new_axis("word", words);
  Packing packing{panel, {lane}, {chunk, lane, word}, flat_index({panel, lane})};
  for (int i = 0; i < per_word; ++i)
    packing.depths.push_back(Linear(i).add(Linear(flat_index({chunk, word})), per_word).expr());
  return pack_weights(lowered, nest, packing);
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  const Type type = nest.a.value->type;
  if ((type == Type::f16 || type == Type::bf16) && !nest.low_bit.value().is_exact_in(type))
    source.lowered.notes.push_back(
        fmt::format("{} uses no tensor cores, since its weights before their scale are not exact in {}.",
                    nest.name, name_of(type)));
  source.runtime.paste("cuda/runtime/decode_fma.cuh");
  emit_decode_nest(source, nest, s, 1);
  emit_widened_operand(source, "A", nest.a, Type::f32, s.tile_m, warp_depth, Turning::forbidden);
  return {"run_decode_fma"};
}

}  // namespace

const MainLoop decode_fma_loop{schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
