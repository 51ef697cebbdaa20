#pragma once

#include "gen/cuda/runtime/fragments.cuh"

// ---- Contractions by mma.sync, from a ring of steps that cp.async keeps full ----

template <class P>
INLINE void run_mma(const Tensors& t) {
  using A = typename P::A;
  using B = typename P::B;
  constexpr int down = P::tile_m / P::warps_m / 16;
  constexpr int across = P::tile_n / P::warps_n / 16;
  constexpr int a_bytes = P::tile_m * line_bytes;
  constexpr int stage_bytes = a_bytes + P::tile_n * line_bytes;
  static_assert(P::stages * stage_bytes == P::shared_bytes);
  const int warp = thread_index() / 32;
  const int row = warp / P::warps_n * down * 16;
  const int column = warp % P::warps_n * across * 16;
  const Tile tile = tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;

  // Every step commits a group, even past the end, so that the count to wait for is always the same.
  const auto fetch = [&](int step) {
    const u32 stage = step % P::stages * stage_bytes;
    const Index front = tile.front + static_cast<Index>(step) * P::tile_k;
    if (step < tile.steps) {
      copy_step<A, P::threads>(t, stage, thread_index(), tile.batch, tile.top, front);
      copy_step<B, P::threads>(t, stage + a_bytes, thread_index(), tile.batch, tile.left, front);
    }
    cp_async_commit();
  };
  ROLLED for (int step = 0; step < P::stages - 1; ++step)
    fetch(step);

  typename P::Sum sums[down][2 * across][4] = {};
  ROLLED for (int step = 0; step < tile.steps; ++step) {
    cp_async_wait<P::stages - 2>();
    sync_threads();  // this step has arrived for all, and all have left the one before
    fetch(step + P::stages - 1);
    const u32 stage = step % P::stages * stage_bytes;
    UNROLL for (int quarter = 0; quarter < 4; ++quarter) {
      u32 a[down][4];
      u32 b[across][4];
      UNROLL for (int i = 0; i < down; ++i)
        load_fragment<A, true>(a[i], stage, row + 16 * i, quarter);
      UNROLL for (int j = 0; j < across; ++j)
        load_fragment<B, false>(b[j], stage + a_bytes, column + 16 * j, quarter);
      UNROLL for (int i = 0; i < down; ++i) {
        UNROLL for (int j = 0; j < 2 * across; ++j)
          mma<typename A::Element>(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
  UNROLL for (int i = 0; i < down; ++i) {
    finish_rows<P>(t, tile, row + 16 * i, column, sums[i]);
    sync_warp();  // or the compiler starts on later rows, and runs out of registers
  }
}
