#pragma once

#include "gen/cuda/loaders.h"

// What the loops share that give each block a tile of a contraction's result.

namespace kprof::gen::cuda {

inline constexpr std::array splits{2, 3, 4, 6, 8, 16, 32, 64};

struct TileShape {
  int tile_m, tile_n, warps_m, warps_n;
};

/// A loop's peak, and what feeding it costs. With a `feed_m` of 12, a warp's tile of 48 rows is 25% slower.
struct Throughput {
  double multiply_adds_per_cycle, feed_m, feed_n;
};

/// Lists and ranks the schedules of one contraction under one loop.
class TileModel {
 public:
  TileModel(const Lowered& lowered, const Nest& nest, const Target& target, const MainLoop& loop,
            Loader fastest);

  /// Adds this tile with each split, order and packing.
  void add(const TileShape& shape, int tile_k, int stages, const Throughput& throughput);

  /// The same for tensor cores, whose steps are one line deep, with each number of stages that fits.
  void add_rings(const TileShape& shape, const Throughput& throughput);

  Candidates candidates;

 private:
  double step_cycles(const Schedule& s, const Throughput& throughput, double blocks_per_processor) const;
  double cost(const Schedule& s, const Throughput& throughput) const;

  const Lowered& lowered_;
  const Nest& nest_;
  const Target& target_;
  const MainLoop& loop_;
  Loading a_, b_;
  double memory_bytes_;
};

/// Whether the target's tensor cores take this contraction's types.
bool suits_tensor_cores(const Nest& nest, const Target& target);

/// The least that a nest moves to and from memory.
double bytes_moved_by(const Lowered& lowered, const Nest& nest);

/// Whether it is floats that are made of integers, so that a copy would take far more memory.
bool is_quantised(const Operand& operand);

/// The values of `order` that make a difference.
std::vector<int> orders_for(const Nest& nest, const Schedule& s, const Target& target);

/// A factor that favours the usual order.
double order_penalty(const Schedule& s);

/// A block for each tile and part, with the warps that multiply.
LaunchConfig tiled_launch(const Nest& nest, const Schedule& s, int shared_bytes);

/// The nest's struct without its operands. A thread finishes runs of `width` results.
void emit_tiled_nest(Source& source, const Nest& nest, const Schedule& s, int width);

/// The same with its operands `A` and `B`.
void emit_tiles(Source& source, const Nest& nest, const Schedule& s, Loader fastest, int width);

}  // namespace kprof::gen::cuda
