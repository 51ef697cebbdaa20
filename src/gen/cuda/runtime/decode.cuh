#pragma once

#include "gen/cuda/runtime/tiles.cuh"

// ---- What the loops that decode low-bit weights share ----
// A block's warps lie `warps_n` across its columns, and `warps_k` along each step's depth. The scale and each
// group value are a plane, with an item for each column and group. A span is a stretch of the depth that lies
// within one group. Its sum is multiplied by the scale.

INLINE constexpr int common_divisor(int a, int b) { return b == 0 ? a : common_divisor(b, a % b); }

template <class P>
constexpr Index group_count = (P::depth + P::group - 1) / P::group;

/// Whether this run gives the tile no more than a few rows, so that the work for the others can be left out.
template <class P>
INLINE bool has_only_rows(const Tensors& t, const Tile& tile, int few) {
  return P::rows_vary && P::tile_m > few && P::row_count(t) - tile.top <= few;
}

/// The code that starts at this bit of a word.
template <class P>
INLINE int code_at(u32 word, int bit) {
  if constexpr (P::is_signed) return static_cast<int>(word << (32 - P::bits - bit)) >> (32 - P::bits);
  return static_cast<int>(word >> bit & ((1 << P::bits) - 1));
}

/// The place in shared memory for one warp's sum.
template <class P>
INLINE u32 sum_place(int warp_k, int row, int column) {
  static_assert(4 * P::warps_k * P::tile_m * (P::tile_n + 4) <= P::shared_bytes);
  return 4 * ((warp_k * P::tile_m + row) * (P::tile_n + 4) + column);
}

/// Adds up what the warps have stored there, in a fixed order, and finishes the tile.
template <class P>
INLINE void finish_warps(const Tensors& t, const Tile& tile) {
  sync_threads();
  ROLLED for (int item = 4 * thread_index(); item < P::tile_m * P::tile_n; item += 4 * P::threads) {
    const int row = item / P::tile_n;
    const int column = item % P::tile_n;
    float sums[4] = {};
    UNROLL for (int warp_k = 0; warp_k < P::warps_k; ++warp_k) {
      const auto more = bit_cast<Items<float, 4>>(load_shared<Chunk<16>>(sum_place<P>(warp_k, row, column)));
      UNROLL for (int i = 0; i < 4; ++i)
        sums[i] += more.at[i];
    }
    finish_run<P>(t, tile, row, column, sums);
  }
}
