#pragma once

#include "gen/cuda/runtime/operands.cuh"

// ---- Maps, layout changes and reductions on a GPU. Neighbouring threads take neighbouring runs. ----

template <class P>
INLINE Index global_thread() {
  return static_cast<Index>(block_index()) * P::threads + thread_index();
}

template <class P>
INLINE void run_map(const Tensors& t) {
  constexpr Index runs = ceil_divide(P::columns, P::width);
  const Index run = global_thread<P>();
  if (run >= P::row_count(t) * runs) return;
  const Index column = run % runs * P::width;
  finish<P>(t, 0, run / runs, column, count_at<P::columns, P::width>(column));
}

/// A block reads its tile along the rows and writes it along the columns, through shared memory. There each
/// element has a word, and each column one more, so that neither direction has a bank conflict.
template <class P>
INLINE void run_transpose(const Tensors& t) {
  using Result = typename P::Result;
  constexpr Index down = ceil_divide(P::rows, P::tile_m);
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  constexpr int turns = P::tile_m * P::tile_n / P::threads;
  const Index batch = block_index() / (down * across);
  const Index top = block_index() % down * P::tile_m;
  const Index left = block_index() / down % across * P::tile_n;
  if (batch >= P::batch_count(t) || top >= P::row_count(t)) return;
  const auto is_inside = [&](int row, int column) {
    return has_row<P, P::tile_m>(t, top + row) && (P::columns % P::tile_n == 0 || left + column < P::columns);
  };
  const auto slot = [](int row, int column) { return 4 * (column * (P::tile_m + 1) + row); };

  Result values[turns][1] = {};
  UNROLL for (int turn = 0; turn < turns; ++turn) {
    const int item = turn * P::threads + thread_index();
    if (is_inside(item % P::tile_m, item / P::tile_m))
      P::evaluate(values[turn], t, batch, top + item % P::tile_m, left + item / P::tile_m, 1);
  }
  UNROLL for (int turn = 0; turn < turns; ++turn) {
    const int item = turn * P::threads + thread_index();
    store_shared(slot(item % P::tile_m, item / P::tile_m), values[turn][0]);
  }
  sync_threads();
  UNROLL for (int turn = 0; turn < turns; ++turn) {
    const int item = turn * P::threads + thread_index();
    const Result value[1] = {load_shared<Result>(slot(item / P::tile_n, item % P::tile_n))};
    if (is_inside(item / P::tile_n, item % P::tile_n))
      P::write(value, t, batch, top + item / P::tile_n, left + item % P::tile_n, 1);
  }
}

template <class P>
INLINE void run_reduction_of_runs(const Tensors& t) {
  constexpr Index runs = ceil_divide(P::columns, P::width);
  const Index run = global_thread<P>();
  const Index row = run / runs % P::rows;
  if (run >= P::parts * P::rows * runs || row >= P::row_count(t)) return;
  const Index column = run % runs * P::width;
  reduce_run<P>(t, run / runs / P::rows, row, column, count_at<P::columns, P::width>(column));
}

/// A warp for each result.
template <class P>
INLINE void run_reduction_along_depth(const Tensors& t) {
  const Index warp = global_thread<P>() / 32;
  const int lane = thread_index() % 32;
  const Index part = warp / (P::rows * P::columns);
  const Index row = warp / P::columns % P::rows;
  const Index column = warp % P::columns;
  if (part >= P::parts || row >= P::row_count(t)) return;
  typename P::Sum sums[1] = {reduce_terms<P>(t, part, row, column, lane * P::term_width, 32 * P::term_width)};
  UNROLL for (int mask = 16; mask > 0; mask /= 2)
    sums[0] = P::combine(sums[0], shuffle_xor(sums[0], mask));
  if (lane == 0) finish<P>(t, part, row, column, 1, sums);
}
