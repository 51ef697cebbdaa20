#pragma once

#include "gen/cuda/runtime/tensor_tiles.cuh"

// ---- Which steps of which tiles a persistent block takes ----
// A worker is a block, or a cluster whose blocks take neighbouring tiles in step. Workers take whole tiles in
// turn. Under stream-K, the tiles that would not fill a last wave come first, and their steps are dealt out
// evenly:
//
//     steps      |--- tile 0 ---|--- tile 1 ---|
//     workers    |-- 0 ---|--- 1 ----|--- 2 ---|
//
// The worker with a tile's last step finishes it, and adds the sums of the others in a fixed order. Each
// works from its right end, so it waits only for earlier workers, and those have never waited themselves.

template <class P>
constexpr int cluster_blocks = P::cluster_m * P::cluster_n;

template <class P>
INLINE int cluster_rank() {
  return block_index() % cluster_blocks<P>;
}

/// Steps of one tile.
struct Piece : Tile {
  bool finishes;
  int helpers;  ///< If it finishes: so many workers, just before this one, have the tile's other steps.
};

template <class P>
class Pieces {
 public:
  INLINE Pieces() : whole_(shared_tiles() + worker()) {
    if (P::stream_k > 0 && worker() < sharers()) end_ = start_of(worker() + 1);
  }

  INLINE bool next(const Tensors& t, Piece& piece) {
    if (P::stream_k > 0 && end_ > 0) return next_shared(piece);
    while (whole_ < tiles) {
      piece = {own_tile(whole_), true, 0};
      whole_ += workers();
      if (!is_surplus<P>(t, piece)) return true;
    }
    return false;
  }

 private:
  static constexpr Index tiles = tile_count<P, P::cluster_m, P::cluster_n>;
  static constexpr int steps = static_cast<int>((P::depth - 1) / P::tile_k + 1);

  static INLINE int worker() { return block_index() / cluster_blocks<P>; }
  static INLINE int workers() { return block_count() / cluster_blocks<P>; }
  static INLINE int shared_tiles() { return P::stream_k > 0 ? static_cast<int>(tiles % workers()) : 0; }
  static INLINE int sharers() { return minimum(workers(), shared_tiles() * P::stream_k); }
  static INLINE int start_of(int sharer) { return sharer * shared_tiles() * steps / sharers(); }

  static INLINE Tile own_tile(Index number) {
    Tile tile = tile_at<P, P::cluster_m, P::cluster_n>(number);
    tile.top += cluster_rank<P>() % P::cluster_m * P::tile_m;
    tile.left += cluster_rank<P>() / P::cluster_m * P::tile_n;
    return tile;
  }

  INLINE bool next_shared(Piece& piece) {
    const int number = (end_ - 1) / steps;
    const int own_start = start_of(worker());
    const int start = maximum(own_start, number * steps);
    const int first_sharer = ((number * steps + 1) * sharers() - 1) / (shared_tiles() * steps);
    piece = {own_tile(number), end_ % steps == 0, worker() - first_sharer};
    piece.front = start % steps * P::tile_k;
    piece.steps = end_ - start;
    end_ = start > own_start ? start : 0;
    return true;
  }

  Index whole_;  // the next whole tile
  int end_ = 0;  // of the shared steps that are left to this worker, or 0
};
