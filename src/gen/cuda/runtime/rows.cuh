#pragma once

#include "gen/cuda/runtime/operands.cuh"

// ---- Passes along rows on a GPU ----
// A block has `tile_m` rows. The threads of a row, which are a part of a warp, a warp or several, take its
// runs in turn. If the row is short enough, they keep in registers what later passes need.

template <class P>
struct Row {
  static constexpr int lanes = P::threads / P::tile_m;
  static constexpr int warps = lanes / 32;
  static constexpr int runs_in_flight = P::width < 4 ? 16 / P::width : 4;

  const Tensors& t;
  const Index row = static_cast<Index>(block_index()) * P::tile_m + thread_index() / lanes;
  const int lane = thread_index() % lanes;
  /// The threads of a row that does not exist still meet the others.
  const bool exists = P::tile_m == 1 || has_row<P, P::tile_m>(t, row);
  typename P::Scalars scalars = {};
  typename P::Kept kept[P::keeps ? ceil_divide(P::longest, P::tile_n) : 1] = {};

  template <class Pass, class... Sums>
  INLINE void for_each_run(Sums&... sums) {
    constexpr Index whole_turns = Pass::length / P::tile_n;
    constexpr Index looped_turns = P::keeps ? 0 : whole_turns / runs_in_flight * runs_in_flight;
    const auto step = [&](Index turn, int count) {
      Pass::step(sums..., t, row, turn * P::tile_n + lane * P::width, count, scalars,
                 kept[P::keeps ? turn : 0]);
    };
    if (!exists) return;
    ROLLED for (Index turn = 0; turn < looped_turns; turn += runs_in_flight) {
      UNROLL for (int i = 0; i < runs_in_flight; ++i)
        step(turn + i, P::width);
    }
    UNROLL for (int i = 0; i < whole_turns - looped_turns; ++i)
      step(looped_turns + i, P::width);
    if constexpr (Pass::length % P::tile_n != 0) {
      const Index k = whole_turns * P::tile_n + lane * P::width;
      if (k < Pass::length) step(whole_turns, count_at<Pass::length, P::width>(k));
    }
  }

  template <class Pass, int Lanes>
  static INLINE typename Pass::Sum combine_lanes(typename Pass::Sum sum) {
    UNROLL for (int mask = 1; mask < Lanes; mask *= 2)
      sum = Pass::combine(sum, shuffle_xor(sum, mask));
    return sum;
  }

  /// Gives every thread of the row the result. Each pass has its own word of shared memory for each warp.
  template <class Pass>
  INLINE typename Pass::Sum combine_threads(typename Pass::Sum sum) const {
    sum = combine_lanes<Pass, (lanes < 32 ? lanes : 32)>(sum);
    if constexpr (warps > 1) {
      static_assert(P::tile_m == 1 && 4 * (Pass::number + 1) * warps <= P::shared_bytes);
      const auto slot = [](int warp) { return 4 * (Pass::number * warps + warp); };
      if (lane % 32 == 0) store_shared(slot(lane / 32), sum);
      sync_threads();
      sum = combine_lanes<Pass, warps>(load_shared<typename Pass::Sum>(slot(lane % warps)));
    }
    return sum;
  }

  template <class Pass, class... Sum>
  INLINE void finish_scalar(Sum... sum) {
    if (!exists) return;
    Pass::finish(scalars, t, row, sum...);
    if (lane == 0) Pass::write(t, row, scalars);
  }

  template <class Pass>
  INLINE void walk() {
    if constexpr (Pass::reduces) {
      typename Pass::Sum sums[P::width];
      UNROLL for (int i = 0; i < P::width; ++i)
        sums[i] = Pass::identity();
      for_each_run<Pass>(sums);
      UNROLL for (int i = 1; i < P::width; ++i)
        sums[0] = Pass::combine(sums[0], sums[i]);
      finish_scalar<Pass>(combine_threads<Pass>(sums[0]));
    } else if constexpr (Pass::length == 0) {
      finish_scalar<Pass>();
    } else {
      for_each_run<Pass>();
    }
  }
};

template <class P>
INLINE void run_rows(const Tensors& t) {
  if (P::rows_vary && static_cast<Index>(block_index()) * P::tile_m >= P::row_count(t)) return;
  Row<P> row{t};
  P::passes(row);
}
