#pragma once

#include "gen/cuda/runtime/operands.cuh"

// ---- What the main loops of a contraction share ----

/// A tile of the result, and the part of the depth that it sums.
struct Tile {
  Index batch;         ///< Of the operands.
  Index result_batch;  ///< Where a part counts as the outermost batch.
  Index top, left, front;
  int steps;
};

/// Of groups of `Down` by `Across` tiles.
template <class P, int Down = 1, int Across = 1>
constexpr Index tile_count = P::parts * P::batches * ((P::rows - 1) / (Down * P::tile_m) + 1) *
                             ((P::columns - 1) / (Across * P::tile_n) + 1);

/// The first tile of such a group. They are numbered down bands of `band` rows of tiles, so that those that
/// run together share operands in L2.
template <class P, int Down = 1, int Across = 1>
INLINE Tile tile_at(Index number) {
  constexpr Index down = ceil_divide(P::rows, Down * P::tile_m);
  constexpr Index across = ceil_divide(P::columns, Across * P::tile_n);
  constexpr Index band = P::band / Down;
  constexpr Index last_band = (down - 1) % band + 1;
  const Index result_batch = number / (down * across);
  const Index band_top = number % (down * across) / (band * across) * band;
  const Index in_band = number % (down * across) % (band * across);
  const bool is_last = band_top + band > down;
  const Index front = P::parts == 1 ? 0 : result_batch / P::batches * P::part_depth;
  return {result_batch % P::batches,
          result_batch,
          (band_top + (is_last ? in_band % last_band : in_band % band)) * Down * P::tile_m,
          (is_last ? in_band / last_band : in_band / band) * Across * P::tile_n,
          front,
          static_cast<int>(ceil_divide(minimum(P::part_depth, P::depth - front), P::tile_k))};
}

/// Whether a tile lies beyond the rows or batches of this run.
template <class P>
INLINE bool is_surplus(const Tensors& t, const Tile& tile) {
  return (P::rows_vary && tile.top >= P::row_count(t)) || tile.batch >= P::batch_count(t);
}

/// Whether a run of the tile's results exists, at least in part.
template <class P>
INLINE bool has_run(const Tensors& t, const Tile& tile, int row, int column) {
  return has_row<P, P::tile_m>(t, tile.top + row) &&
         (P::columns % P::tile_n == 0 || tile.left + column < P::columns);
}

template <class P>
INLINE void finish_run(const Tensors& t, const Tile& tile, int row, int column,
                       const typename P::Sum (&sums)[P::width]) {
  const Index left = tile.left + column;
  if (has_run<P>(t, tile, row, column))
    finish<P>(t, tile.result_batch, tile.top + row, left, count_at<P::columns, P::width>(left), sums);
}
