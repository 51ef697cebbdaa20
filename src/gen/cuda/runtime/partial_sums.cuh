#pragma once

#include "gen/cuda/runtime/pieces.cuh"

// ---- Passing the sums of an unfinished tile to the block that finishes it ----
// Each warp of each block has a slot in the workspace: a line with its flag, and then its sums. The reader
// clears the flag. Since only one value of 2^64 counts as set, a new workspace need not be cleared.

constexpr u64 sums_are_ready = 0x9E3779B97F4A7C15;

template <class P>
struct Slot {
  static constexpr int flag_words = line_bytes / 4;
  static constexpr int words = flag_words + P::tile_m / P::warps_m * P::tile_n;

  /// Of the warp with this one's rows, in the worker that lies `back` before this one.
  INLINE Slot(const Tensors& t, int back)
      : start(P::partial_sums(t) +
              ((block_index() - back * cluster_blocks<P>)*P::warps_m + thread_index() / 32 % P::warps_m) *
                  words) {}

  INLINE u64* flag() const { return reinterpret_cast<u64*>(start); }
  INLINE u32* fragment(int number) const {
    return start + flag_words + (32 * number + thread_index() % 32) * 4;
  }

  u32* start;
};

/// `row` is the warp's first. Each of its slabs of 16 rows lies 64 below the one before.
template <class P, class Sum, int Slabs, int Blocks>
INLINE void pass_sums_on(const Tensors& t, Index row, const Sum (&sums)[Slabs][Blocks][4]) {
  const Slot<P> own(t, 0);
  UNROLL for (int i = 0; i < Slabs; ++i) {
    if (!has_row<P, P::tile_m>(t, row + 64 * i + thread_index() % 32 / 4)) continue;
    UNROLL for (int j = 0; j < Blocks; ++j)
      store_in_l2(own.fragment(i * Blocks + j), sums[i][j]);
  }
  sync_warp();
  if (thread_index() % 32 == 0) set_flag(own.flag(), sums_are_ready);
}

template <class P, class Sum, int Slabs, int Blocks>
INLINE void add_sums_of_helpers(const Tensors& t, Index row, int helpers, Sum (&sums)[Slabs][Blocks][4]) {
  if (thread_index() % 32 < helpers) {
    u64* const flag = Slot<P>(t, 1 + thread_index() % 32).flag();
    wait_for_flag(flag, sums_are_ready);
    store(flag, u64{0});
  }
  sync_warp();
  ROLLED for (int back = 1; back <= helpers; ++back) {
    const Slot<P> slot(t, back);
    UNROLL for (int i = 0; i < Slabs; ++i) {
      if (!has_row<P, P::tile_m>(t, row + 64 * i + thread_index() % 32 / 4)) continue;
      UNROLL for (int j = 0; j < Blocks; ++j) {
        Sum theirs[4];
        load_from_l2(theirs, slot.fragment(i * Blocks + j));
        UNROLL for (int k = 0; k < 4; ++k)
          sums[i][j][k] = P::combine(sums[i][j][k], theirs[k]);
      }
    }
  }
}
