#pragma once

#include "gen/cuda/runtime/tiles.cuh"

// ---- What the loops of fused multiply-adds share ----
// A step of an operand lies in shared memory as one line of rows for each k. A warp is 4 by 8 lanes, and a
// lane sums squares of 4 by 4, which are 16 rows and 32 columns apart.

/// One thread's share in moving a step of operand X.
template <class X, int Threads>
struct Carrier {
  /// Padding spreads turned stores over the banks.
  static constexpr int line_bytes = 4 * (X::tile_rows + (X::is_depth_major ? 4 : 0));
  static constexpr int step_bytes = X::tile_k * line_bytes;
  static constexpr int runs = X::tile_rows * X::tile_k / 4;
  static constexpr int turns = (runs + Threads - 1) / Threads;

  typename X::Element values[turns][4];

  static INLINE int row_of(int run) {
    return X::is_depth_major ? run / 2 % X::tile_rows : run * 4 % X::tile_rows;
  }
  static INLINE int k_of(int run) {
    return X::is_depth_major ? run / (2 * X::tile_rows) * 8 + run % 2 * 4 : run * 4 / X::tile_rows;
  }

  INLINE void fetch(const Tensors& t, Index batch, Index top, Index front) {
    UNROLL for (int turn = 0; turn < turns; ++turn) {
      const int run = turn * Threads + thread_index();
      if (runs % Threads == 0 || run < runs)
        read_run<X>(values[turn], t, batch, top + row_of(run), front + k_of(run));
    }
  }

  INLINE void put(u32 step) const {
    UNROLL for (int turn = 0; turn < turns; ++turn) {
      const int run = turn * Threads + thread_index();
      if (runs % Threads != 0 && run >= runs) break;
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

/// Adds the products of one k. `a` and `b` are the places of this lane's first rows and columns.
template <class Sum, int Rows, int Across>
INLINE void multiply_line(Sum (&sums)[Rows][Across][4], u32 a, u32 b) {
  using Four = Items<Sum, 4>;
  Four left[Rows / 4];
  Four right[Across];
  UNROLL for (int i = 0; i < Rows / 4; ++i)
    left[i] = bit_cast<Four>(load_shared<Chunk<16>>(a + 4 * 16 * i));
  UNROLL for (int j = 0; j < Across; ++j)
    right[j] = bit_cast<Four>(load_shared<Chunk<16>>(b + 4 * 32 * j));
  UNROLL for (int i = 0; i < Rows; ++i) {
    UNROLL for (int j = 0; j < Across * 4; ++j)
      sums[i][j / 4][j % 4] += left[i / 4].at[i % 4] * right[j / 4].at[j % 4];
  }
}

/// Adds the products of a tile's steps. `row` and `column` are this lane's first in the tile.
/// Shared memory holds two steps. While one is multiplied, the next is on its way through registers.
template <class XA, class XB, int Threads, class Sum, int Rows, int Across>
INLINE void multiply_steps(Sum (&sums)[Rows][Across][4], const Tensors& t, const Tile& tile, int row,
                           int column) {
  using A = Carrier<XA, Threads>;
  using B = Carrier<XB, Threads>;
  A a;
  B b;
  const auto fetch = [&](int step) {
    a.fetch(t, tile.batch, tile.top, tile.front + static_cast<Index>(step) * XA::tile_k);
    b.fetch(t, tile.batch, tile.left, tile.front + static_cast<Index>(step) * XA::tile_k);
  };
  fetch(0);
  for (int step = 0; step < tile.steps; ++step) {
    const u32 stage = step % 2 * (A::step_bytes + B::step_bytes);
    a.put(stage);
    b.put(stage + A::step_bytes);
    sync_threads();
    if (step + 1 < tile.steps) fetch(step + 1);
    UNROLL for (int k = 0; k < XA::tile_k; ++k) {
      multiply_line(sums, stage + k * A::line_bytes + 4 * row,
                    stage + A::step_bytes + k * B::line_bytes + 4 * column);
    }
  }
}

template <class XA, class XB, int Threads>
constexpr int two_steps_bytes = 2 * (Carrier<XA, Threads>::step_bytes + Carrier<XB, Threads>::step_bytes);
