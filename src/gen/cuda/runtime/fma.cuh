#pragma once

#include "gen/cuda/runtime/fma_tiles.cuh"

// ---- Contractions by fused multiply-add ----

template <class P>
INLINE void run_fma(const Tensors& t) {
  using A = typename P::A;
  using B = typename P::B;
  constexpr int down = P::tile_m / P::warps_m / 16;
  constexpr int across = P::tile_n / P::warps_n / 32;
  static_assert(two_steps_bytes<A, B, P::threads> <= P::shared_bytes);
  const int warp = thread_index() / 32;
  const int row = warp / P::warps_n * down * 16 + thread_index() % 32 / 8 * 4;
  const int column = warp % P::warps_n * across * 32 + thread_index() % 8 * 4;
  const Tile tile = tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;

  typename P::Sum sums[down * 4][across][4] = {};
  multiply_steps<A, B, P::threads>(sums, t, tile, row, column);
  UNROLL for (int i = 0; i < down * 4; ++i) {
    UNROLL for (int j = 0; j < across; ++j)
      finish_run<P>(t, tile, row + i / 4 * 16 + i % 4, column + 32 * j, sums[i][j]);
  }
}
