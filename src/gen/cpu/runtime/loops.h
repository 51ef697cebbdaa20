#pragma once

#include "gen/cpu/runtime/transpose.h"
#include "gen/runtime/nests.h"

// ---- Maps, layout changes and reductions on a CPU ----

/// Calls `work(row, column, count)` for each run of results. A task is up to `tile_n` columns of one row.
template <class P, class Work>
INLINE void for_each_run(Index rows, const Work& work) {
  constexpr Index tiles = ceil_divide(P::columns, P::tile_n);
  for_each_task<P::threads>(rows * tiles, [&](Index task) {
    const Index row = task / tiles;
    Index column = task % tiles * P::tile_n;
    const Index end = minimum(P::columns, column + P::tile_n);
    for (; column + P::width <= end; column += P::width) work(row, column, P::width);
    if (P::columns % P::width != 0 && column < end) work(row, column, P::columns % P::width);
  });
}

template <class P>
void run_map(const Tensors& t) {
  for_each_run<P>(P::rows, [t](Index row, Index column, int count) { finish<P>(t, 0, row, column, count); });
}

/// Reads a square along its rows, and writes it along its columns.
template <class P>
INLINE void transpose_square(const Tensors& t, Index batch, Index row, Index column) {
  constexpr int side = P::width;
  const int rows = count_at<P::rows, side>(row);
  const int columns = count_at<P::columns, side>(column);
  typename P::Result read[side][side];
  typename P::Result turned[side][side];
  for (int i = 0; i < side; ++i) P::evaluate(read[i], t, batch, row, column + minimum(i, columns - 1), rows);
  transpose(turned[0], side, read);
  for (int i = 0; i < rows; ++i) P::write(turned[i], t, batch, row + i, column, columns);
}

template <class P>
void run_transpose(const Tensors& t) {
  constexpr Index down = ceil_divide(P::rows, P::tile_m);
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  for_each_task<P::threads>(P::batches * across * down, [t](Index task) {
    const Index top = task % down * P::tile_m;
    const Index left = task / down % across * P::tile_n;
    for (Index row = top; row < minimum(P::rows, top + P::tile_m); row += P::width) {
      for (Index column = left; column < minimum(P::columns, left + P::tile_n); column += P::width)
        transpose_square<P>(t, task / down / across, row, column);
    }
  });
}

template <class P>
void run_reduction_of_runs(const Tensors& t) {
  for_each_run<P>(P::parts * P::rows, [t](Index row, Index column, int count) {
    reduce_run<P>(t, row / P::rows, row % P::rows, column, count);
  });
}

template <class P>
void run_reduction_along_depth(const Tensors& t) {
  for_each_task<P::threads>(P::parts * P::rows * P::columns, [t](Index task) {
    const Index part = task / (P::rows * P::columns);
    const Index row = task / P::columns % P::rows;
    const Index column = task % P::columns;
    const typename P::Sum sums[1] = {reduce_terms<P>(t, part, row, column, 0, P::term_width)};
    finish<P>(t, part, row, column, 1, sums);
  });
}
