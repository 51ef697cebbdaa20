#pragma once

#include "gen/cuda/main_loop.h"

// What the loops that decode low-bit weights share. A warp takes a panel of columns, or several, through a
// share of each step's depth.

namespace kprof::gen::cuda {

/// Packed weights are padded with zeros to multiples of so many columns, and of so much depth.
inline constexpr std::int64_t packed_multiple = 128;

/// Where a loop wants its weights. Codes lie by batch, `panel` and `word_axes`. The scale and each group
/// value lie by batch, `panel`, group and `column_axes`.
struct Packing {
  Expr panel;
  Exprs column_axes, word_axes;
  Expr column;   ///< Of `panel` and `column_axes`, which are among the `word_axes` too.
  Exprs depths;  ///< Of the codes of a word, from its lowest bits.
};

inline std::int64_t packed_extent(const Exprs& group) { return round_up(extent_of(group), packed_multiple); }

/// Makes the nest's low-bit weights read packed copies. Returns the nests that make those.
std::vector<Nest> pack_weights(Lowered& lowered, Nest& nest, const Packing& packing);

/// Adds `s` with each split of the depth that helps to fill the GPU. `computing` is the cycles of one step.
void add_decode_splits(Candidates& candidates, const Lowered& lowered, const Nest& nest, const Target& target,
                       Schedule s, const LaunchConfig& unsplit, double computing);

inline int decode_sums_of_a_thread(const Schedule& s) {
  return s.tile_m * s.tile_n / s.warps_n / warp_threads;
}

/// The shared memory in which the warps' sums are added up.
int decode_sums_bytes(const Schedule& s);

/// The nest's struct without its operand `A`. A thread has the scales and group values of `columns` at a
/// time.
void emit_decode_nest(Source& source, const Nest& nest, const Schedule& s, int columns);

}  // namespace kprof::gen::cuda
