#pragma once

#include "gen/cpu/runtime/transpose.h"
#include "gen/runtime/nests.h"

// ---- Maps, layout changes and reductions on a CPU ----

/// Calls `work(row, column, count)` for each run of results. A tile is up to `tile_n` columns of one row. A
/// thread takes `streams` distant tiles in step, since several streams arrive from memory faster than one.
template <class P, class Work>
INLINE void for_each_run(Index rows, const Work& shared_work) {
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  const Index tasks = ceil_divide(rows * across, P::streams);
  for_each_task<P::threads>(tasks, [&](Index task) {
    const Work work = shared_work;  // so that its pointers stay in registers
    Index row[P::streams];
    Index left[P::streams];
    Index length[P::streams];
    UNROLL for (int i = 0; i < P::streams; ++i) {
      row[i] = (task + i * tasks) / across;
      left[i] = (task + i * tasks) % across * P::tile_n;
      length[i] = row[i] < rows ? minimum(P::tile_n, P::columns - left[i]) : 0;
    }
    ROLLED for (Index column = 0; column < P::tile_n; column += P::width) {
      UNROLL for (int i = 0; i < P::streams; ++i) {
        if (column + P::width <= length[i]) work(row[i], left[i] + column, P::width);
      }
    }
    constexpr int tail = P::columns % P::width;
    ROLLED for (int i = 0; i < P::streams && tail != 0; ++i) {
      if (length[i] % P::width != 0) work(row[i], P::columns - tail, tail);
    }
  });
}

template <class P>
void run_map(const Tensors& t) {
  for_each_run<P>(P::row_count(t), [t](Index row, Index column, int count) __attribute__((always_inline)) {
    constexpr Index rows_ahead = P::gathers_rows ? ceil_divide(4096, P::columns * sizeof(typename P::Result)) : 0;
    if (row + rows_ahead < P::row_count(t)) P::prefetch(t, 0, row + rows_ahead, column);
    finish<P>(t, 0, row, column, count);
  });
}

/// Where a tile of a transposition starts.
template <class P>
struct Corner {
  static constexpr Index down = ceil_divide(P::rows, P::tile_m);
  static constexpr Index across = ceil_divide(P::columns, P::tile_n);

  Index batch, top, left;

  explicit Corner(Index tile)
      : batch(tile / down / across), top(tile % down * P::tile_m), left(tile / down % across * P::tile_n) {}
};

/// A tile is read along its rows and written along its columns, so that both go through memory in long
/// stretches. The next tile is fetched while this one is written.
template <class P>
INLINE void transpose_tile(const Tensors& t, Index tile) {
  const auto [batch, top, left] = Corner<P>(tile);
  const Corner<P> next(tile + 1);
  constexpr int side = P::width;
  const Index rows = minimum(P::tile_m, P::rows - top);
  const Index columns = minimum(P::tile_n, P::columns - left);
  alignas(64) typename P::Result read[P::tile_m / side][side][side];
  alignas(64)
      typename P::Result turned[P::tile_m][P::tile_n / side + 1][side];  // one more spreads the cache sets
  for (Index column = 0; column < columns; column += side) {
    for (int i = 0; i < side; ++i) {
      for (Index row = 0; row < rows; row += side) {
        P::evaluate(read[row / side][i], t, batch, top + row, left + minimum(column + i, columns - 1),
                    count_at<P::rows, side>(top + row));
      }
    }
    for (Index row = 0; row < rows; row += side)
      transpose(turned[row][column / side], P::tile_n + side, read[row / side]);
  }
  for (Index row = 0, line = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; column += side, ++line) {
      P::prefetch(t, next.batch, next.top + line % (P::tile_m / side) * side,
                  next.left + line / (P::tile_m / side));
      P::write(turned[row][column / side], t, batch, top + row, left + column,
               count_at<P::columns, side>(left + column));
    }
  }
}

template <class P>
void run_transpose(const Tensors& t) {
  for_each_task<P::threads>(P::batch_count(t) * Corner<P>::across * Corner<P>::down,
                            [t](Index tile) { transpose_tile<P>(t, tile); });
}

template <class P>
void run_reduction_of_runs(const Tensors& t) {
  for_each_run<P>(P::parts * P::row_count(t),
                  [t](Index row, Index column, int count) __attribute__((always_inline)) {
                    reduce_run<P>(t, row / P::row_count(t), row % P::row_count(t), column, count);
                  });
}

template <class P>
void run_reduction_along_depth(const Tensors& t) {
  for_each_task<P::threads>(P::parts * P::row_count(t) * P::columns, [t](Index task) {
    const Index part = task / (P::row_count(t) * P::columns);
    const Index row = task / P::columns % P::row_count(t);
    const Index column = task % P::columns;
    const typename P::Sum sums[1] = {reduce_terms<P, P::streams>(t, part, row, column, 0, P::term_width)};
    finish<P>(t, part, row, column, 1, sums);
  });
}
