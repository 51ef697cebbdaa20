#pragma once

#include "gen/cpu/runtime/transpose.h"
#include "gen/runtime/nests.h"

// ---- Packing the operands of a contraction. Both are widened to the type of the sums. ----

/// Reads `lanes` rows by `lanes` depth of operand X along its contiguous side, and writes them turned.
template <class P, class X>
INLINE void pack_turned(typename P::Sum* target, Index stride, const Tensors& t, Index batch, Index row,
                        Index k) {
  const int rows = static_cast<int>(minimum<Index>(X::row_count(t) - row, lanes));
  const int depth = count_at<P::depth, lanes>(k);
  typename P::Sum block[lanes][lanes];
  for (int i = 0; i < lanes; ++i) {
    if constexpr (X::is_depth_major) {
      X::read(block[i], t, batch, row + minimum(i, rows - 1), k, depth);
    } else {
      X::read(block[i], t, batch, row, k + minimum(i, depth - 1), rows);
    }
  }
  transpose(target, stride, block);
}

/// Rows of A, `a_stride` apart.
template <class P>
void pack_a(typename P::Sum* target, const Tensors t, Index batch, Index top, Index rows, Index front,
            Index depth) {
  using A = typename P::A;
  for (Index row = 0; row < rows && A::is_depth_major; ++row) {
    for (Index k = 0; k < depth; k += lanes) {
      typename P::Sum values[lanes];
      A::read(values, t, batch, top + row, front + k, count_at<P::depth, lanes>(front + k));
      store_run<1>(target + row * P::a_stride + k, values, lanes);
    }
  }
  for (Index k = 0; k < depth && !A::is_depth_major; k += lanes) {
    for (Index row = 0; row < rows; row += lanes)
      pack_turned<P, A>(target + row * P::a_stride + k, P::a_stride, t, batch, top + row, front + k);
  }
}

/// B is packed in panels of `micro_n` columns, and a panel in strips that hold their columns for one k after
/// another. Where memory is the limit, a panel has several strips, since several streams arrive faster than
/// one.
template <class P>
constexpr Index strip_size = ceil_divide(P::tile_k, lanes) * lanes * P::strip;
template <class P>
constexpr Index panel_size = strip_size<P> * (P::micro_n / P::strip);

template <class P>
INLINE constexpr Index in_panel(Index column, Index k) {
  return column / P::strip * strip_size<P> + k * P::strip + column % P::strip;
}

template <class P>
void pack_b(typename P::Sum* target, const Tensors t, Index batch, Index left, Index columns, Index front,
            Index depth) {
  using B = typename P::B;
  for (Index column = 0; column < columns && B::is_depth_major; column += lanes) {
    for (Index k = 0; k < depth; k += lanes)
      pack_turned<P, B>(target + in_panel<P>(column, k), P::strip, t, batch, left + column, front + k);
  }
  for (Index k = 0; k < depth && !B::is_depth_major; ++k) {
    for (Index column = 0; column < columns; column += lanes) {
      typename P::Sum values[lanes];
      B::read(values, t, batch, left + column, front + k, count_at<P::columns, lanes>(left + column));
      store_run<1>(target + in_panel<P>(column, k), values, lanes);
    }
  }
}
