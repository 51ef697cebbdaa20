#pragma once

#include "gen/cuda/runtime/runs.cuh"
#include "gen/runtime/nests.h"

// ---- Reading an operand ----
// An operand X has `rows` by `depth` elements in each batch, and is read in steps of `tile_rows` by `tile_k`.

/// Whether a row exists, of a nest or an operand that is cut into tiles of `TileRows`.
template <class X, int TileRows>
INLINE bool has_row(const Tensors& t, Index row) {
  return (!X::rows_vary && X::rows % TileRows == 0) || row < X::row_count(t);
}

/// Steps reach past an operand's edges only if they do not divide it.
template <class X>
INLINE bool is_in_operand(const Tensors& t, Index row, Index k) {
  return has_row<X, X::tile_rows>(t, row) && (X::depth % X::tile_k == 0 || k < X::depth);
}

/// A run along the operand's contiguous side, with zeros beyond the edges.
template <class X, int Width>
INLINE void read_run(typename X::Element (&values)[Width], const Tensors& t, Index batch, Index row,
                     Index k) {
  clear(values);
  if (!is_in_operand<X>(t, row, k)) return;
  const int down = X::rows_vary ? static_cast<int>(minimum<Index>(X::row_count(t) - row, Width))
                                : count_at<X::rows, Width>(row);
  X::read(values, t, batch, row, k, X::is_depth_major ? count_at<X::depth, Width>(k) : down);
}
