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
    constexpr Index rows_ahead =
        P::gathers_rows ? ceil_divide(4096, P::columns * sizeof(typename P::Result)) : 0;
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

/// A tile is turned strip by strip, in squares, and written along its columns in long stretches. So that
/// memory is never idle, each square also writes its share of the strip before, and fetches its share of the
/// next tile.
template <class P>
INLINE void transpose_tile(const Tensors t, Index tile) {
  constexpr int side = P::width;
  constexpr u32 down = P::tile_m / side;
  constexpr u32 across = P::tile_n / side;
  const auto [batch, top, left] = Corner<P>(tile);
  const Corner<P> next(tile + 1);
  const Index rows = P::rows % P::tile_m == 0 ? P::tile_m : minimum(P::tile_m, P::rows - top);
  const Index columns = P::columns % P::tile_n == 0 ? P::tile_n : minimum(P::tile_n, P::columns - left);
  alignas(64) typename P::Result square[side][side];
  alignas(64) typename P::Result turned[2][side * across][side];
  ROLLED for (u32 step = 0; step < (down + 1) * across; ++step) {
    const Index row = Index{step / across} * side;
    const Index column = Index{step % across} * side;
    if (row < rows && column < columns) {
      _Pragma("GCC unroll 16") for (u32 i = 0; i < side; ++i) {
        const u32 line = step * side + i;
        P::prefetch(t, next.batch, next.top + Index{line % down} * side, next.left + line / down);
        P::evaluate(square[i], t, batch, top + row,
                    left + (P::columns % side == 0 ? column + i : minimum(column + i, columns - 1)),
                    count_at<P::rows, side>(top + row));
      }
      transpose(turned[step / across % 2][step % across], P::tile_n, square);
    }
    _Pragma("GCC unroll 16") for (u32 i = 0; i < side && row > 0; ++i) {
      const u32 run = step % across * side + i;
      const Index down_to = row - side + run / across;
      const Index over_to = Index{run % across} * side;
      if (down_to < rows && over_to < columns)
        P::write(turned[(step / across + 1) % 2][run], t, batch, top + down_to, left + over_to,
                 count_at<P::columns, side>(left + over_to));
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
