#pragma once

#include "gen/cuda/runtime/tiles.cuh"

// ---- Contractions by fused multiply-add ----
// Shared memory holds two steps of each operand, as one line of rows for each k. While one is multiplied, the
// next is on its way through registers. A warp is 4 by 8 lanes, and a lane sums squares of 4 by 4.

/// One thread's share in moving a step of operand X.
template <class P, class X>
struct Carrier {
  using Sum = typename P::Sum;
  /// Padding spreads turned stores over the banks.
  static constexpr int line_bytes = 4 * (X::tile_rows + (X::is_depth_major ? 4 : 0));
  static constexpr int step_bytes = P::tile_k * line_bytes;
  static constexpr int runs = X::tile_rows * P::tile_k / 4;
  static constexpr int turns = (runs + P::threads - 1) / P::threads;

  Sum values[turns][4];

  static INLINE int row_of(int run) {
    return X::is_depth_major ? run / 2 % X::tile_rows : run * 4 % X::tile_rows;
  }
  static INLINE int k_of(int run) {
    return X::is_depth_major ? run / (2 * X::tile_rows) * 8 + run % 2 * 4 : run * 4 / X::tile_rows;
  }

  INLINE void fetch(const Tensors& t, Index batch, Index top, Index front) {
    UNROLL for (int turn = 0; turn < turns; ++turn) {
      const int run = turn * P::threads + thread_index();
      if (runs % P::threads == 0 || run < runs)
        read_run<P, X>(values[turn], t, batch, top + row_of(run), front + k_of(run));
    }
  }

  INLINE void put(u32 step) const {
    UNROLL for (int turn = 0; turn < turns; ++turn) {
      const int run = turn * P::threads + thread_index();
      if (runs % P::threads != 0 && run >= runs) break;
      const u32 place = step + k_of(run) * line_bytes + 4 * row_of(run);
      if constexpr (X::is_depth_major) {
        UNROLL for (int i = 0; i < 4; ++i)
          store_shared(place + i * line_bytes, values[turn][i]);
      } else {
        store_shared(place, bit_cast<Chunk<16>>(values[turn]));
      }
    }
  }
};

template <class P>
INLINE void run_fma(const Tensors& t) {
  using Sum = typename P::Sum;
  using Four = Items<Sum, 4>;
  using A = Carrier<P, typename P::A>;
  using B = Carrier<P, typename P::B>;
  constexpr int down = P::tile_m / P::warps_m / 16;
  constexpr int across = P::tile_n / P::warps_n / 32;
  constexpr int stage_bytes = A::step_bytes + B::step_bytes;
  static_assert(2 * stage_bytes <= P::shared_bytes);
  const int warp = thread_index() / 32;
  const int row = warp / P::warps_n * down * 16 + thread_index() % 32 / 8 * 4;
  const int column = warp % P::warps_n * across * 32 + thread_index() % 8 * 4;
  const Tile tile = tile_at<P>(block_index());

  A a;
  B b;
  const auto fetch = [&](int step) {
    a.fetch(t, tile.batch, tile.top, tile.front + static_cast<Index>(step) * P::tile_k);
    b.fetch(t, tile.batch, tile.left, tile.front + static_cast<Index>(step) * P::tile_k);
  };
  Sum sums[down * 4][across][4] = {};
  fetch(0);
  for (int step = 0; step < tile.steps; ++step) {
    const u32 stage = step % 2 * stage_bytes;
    a.put(stage);
    b.put(stage + A::step_bytes);
    sync_threads();
    if (step + 1 < tile.steps) fetch(step + 1);
    UNROLL for (int k = 0; k < P::tile_k; ++k) {
      Four left[down];
      Four right[across];
      UNROLL for (int i = 0; i < down; ++i)
        left[i] = bit_cast<Four>(load_shared<Chunk<16>>(stage + k * A::line_bytes + 4 * (row + 16 * i)));
      UNROLL for (int j = 0; j < across; ++j)
        right[j] = bit_cast<Four>(
            load_shared<Chunk<16>>(stage + A::step_bytes + k * B::line_bytes + 4 * (column + 32 * j)));
      UNROLL for (int i = 0; i < down * 4; ++i) {
        UNROLL for (int j = 0; j < across * 4; ++j)
          sums[i][j / 4][j % 4] += left[i / 4].at[i % 4] * right[j / 4].at[j % 4];
      }
    }
  }
  UNROLL for (int i = 0; i < down * 4; ++i) {
    UNROLL for (int j = 0; j < across; ++j)
      finish_run<P>(t, tile, row + i / 4 * 16 + i % 4, column + 32 * j, sums[i][j]);
  }
}
