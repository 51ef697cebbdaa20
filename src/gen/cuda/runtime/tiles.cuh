#pragma once

#include "gen/cuda/runtime/runs.cuh"
#include "gen/runtime/nests.h"

// ---- What the main loops of a contraction share ----

/// A tile of the result, and the part of the depth that it sums.
struct Tile {
  Index batch;         ///< Of the operands.
  Index result_batch;  ///< Where a part counts as the outermost batch.
  Index top, left, front;
  int steps;
};

template <class P>
constexpr Index tile_count = P::parts * P::batches * ((P::rows + P::tile_m - 1) / P::tile_m) *
                             ((P::columns + P::tile_n - 1) / P::tile_n);

/// Tiles are numbered down bands of `band` rows, so that those that run together share operands in L2.
template <class P>
INLINE Tile tile_at(Index number) {
  constexpr Index down = ceil_divide(P::rows, P::tile_m);
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  constexpr Index last_band = (down - 1) % P::band + 1;
  const Index result_batch = number / (down * across);
  const Index band_top = number % (down * across) / (P::band * across) * P::band;
  const Index in_band = number % (down * across) % (P::band * across);
  const bool is_last = band_top + P::band > down;
  const Index front = P::parts == 1 ? 0 : result_batch / P::batches * P::part_depth;
  return {result_batch % P::batches,
          result_batch,
          (band_top + (is_last ? in_band % last_band : in_band % P::band)) * P::tile_m,
          (is_last ? in_band / last_band : in_band / P::band) * P::tile_n,
          front,
          static_cast<int>(ceil_divide(minimum(P::part_depth, P::depth - front), P::tile_k))};
}

/// Tiles and steps reach past an operand's edges only if they do not divide it.
template <class P, class X>
INLINE bool is_in_operand(Index row, Index k) {
  return (X::rows % X::tile_rows == 0 || row < X::rows) && (P::depth % P::tile_k == 0 || k < P::depth);
}

/// A run of operand X along its contiguous side, with zeros beyond the edges.
template <class P, class X, class T, int Width>
INLINE void read_run(T (&values)[Width], const Tensors& t, Index batch, Index row, Index k) {
  clear(values);
  if (!is_in_operand<P, X>(row, k)) return;
  X::read(values, t, batch, row, k,
          X::is_depth_major ? count_at<P::depth, Width>(k) : count_at<X::rows, Width>(row));
}

template <class P>
INLINE void finish_run(const Tensors& t, const Tile& tile, int row, int column,
                       const typename P::Sum (&sums)[P::width]) {
  const Index top = tile.top + row;
  const Index left = tile.left + column;
  if ((P::rows % P::tile_m == 0 || top < P::rows) && (P::columns % P::tile_n == 0 || left < P::columns))
    finish<P>(t, tile.result_batch, top, left, count_at<P::columns, P::width>(left), sums);
}
