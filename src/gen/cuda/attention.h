#pragma once

#include "gen/cuda/loaders.h"

// What the attention loops share. A block has `tile_m` queries and `tile_n` columns of their results, and
// takes `tile_k` keys in each step.

namespace kprof::gen::cuda {

/// The columns of a tile: all that a thread has registers for, in multiples of `unit`.
int attention_tile_n(const Nest& nest, int unit);

/// Adds `s` with each split of the keys that helps to fill the GPU. `computing` is the cycles of one step.
void add_attention_splits(Candidates& candidates, const Nest& nest, const Target& target, Schedule s,
                          const LaunchConfig& unsplit, double computing);

/// The nest's struct without its operands. Runs of results are `width` long, and runs of scores
/// `score_width`.
void emit_attention_nest(Source& source, const Nest& nest, const Schedule& s, int width, int score_width);

}  // namespace kprof::gen::cuda
