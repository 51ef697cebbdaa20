#pragma once

#include "gen/cuda/runtime/ring.cuh"

// ---- Multiplying the ring's stages ----
// A consumer is a warpgroup. It has slabs of 64 rows from `row` on, and each of its warps has 16 rows of
// each.

/// How wgmma finds rows from `row` on, in the `quarter`th 32 bytes of a step's depth.
template <class X>
INLINE u64 descriptor(u32 step, int row, int quarter) {
  constexpr u64 swizzle_128 = 1;
  constexpr u32 between_panels = X::is_depth_major ? 16 : 64 * line_bytes;
  constexpr u64 between_8_lines = 8 * line_bytes;
  // Only `step` changes, so it is all that is added at run time. In a cluster, higher bits hold the rank.
  const u32 within = row * line_bytes + quarter * (X::is_depth_major ? 32 : 16 * line_bytes);
  const u32 low = (shared_address(step) >> 4 & 0x3FFF) + (within >> 4) + (between_panels >> 4 << 16);
  return low | between_8_lines >> 4 << 32 | swizzle_128 << 62;
}

template <class P, class Sum, int Blocks>
INLINE void multiply_quarter(Sum (&sums)[Blocks][4], const Ring<P>& ring, int row, int quarter, bool adds) {
  using A = typename P::A;
  using B = typename P::B;
  Wgmma<typename A::Element, P::tile_n, !A::is_depth_major, !B::is_depth_major>::multiply(
      sums, descriptor<A>(ring.a(), row, quarter), descriptor<B>(ring.b(), 0, quarter), adds);
}

template <class Sum, int Blocks>
INLINE void pin_all(Sum (&sums)[Blocks][4]) {
  UNROLL for (int i = 0; i < 4 * Blocks; ++i)
    pin(sums[i / 4][i % 4]);
}

template <class P>
INLINE void acquire(const Ring<P>& ring) {
  mbarrier_wait(ring.full(), ring.parity);
  if constexpr (gathers<P>) fence_proxy_async();
  sync_warp();
}

/// Each block of a cluster writes to this stage in all of them, so each is told.
template <class P>
INLINE void release(const Ring<P>& ring) {
  const int lane = thread_index() % 32;
  if constexpr (cluster_blocks<P> == 1) {
    if (lane == 0) mbarrier_arrive(ring.empty());
  } else {
    if (lane < cluster_blocks<P>) mbarrier_arrive_in(lane, ring.empty());
  }
}

/// Keeps one step in flight while it starts the next. `when_issued` runs once the last has started.
template <class P, class Sum, int Slabs, int Blocks, class Then>
INLINE void multiply_steps(Sum (&sums)[Slabs][Blocks][4], Ring<P>& ring, int steps, int row,
                           Then when_issued) {
  Ring<P> previous;
  int step = 0;
  // If the loop could be skipped, the compiler would carry the last tile's sums around it.
  ROLLED do {
    acquire(ring);
    wgmma_fence();
    UNROLL for (int quarter = 0; quarter < 4; ++quarter) {
      UNROLL for (int i = 0; i < Slabs; ++i)
        multiply_quarter(sums[i], ring, row + 64 * i, quarter, step > 0 || quarter > 0);
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (step > 0) release(previous);
    previous = ring;
    ring.advance();
  } while (++step < steps);
  when_issued();
  sync_warp();
  wgmma_wait<0>();
  release(previous);
  UNROLL for (int i = 0; i < Slabs; ++i)
    pin_all(sums[i]);
}

/// What one step's products are multiplied by: a scale for each of this thread's rows, and one for each
/// `scale_columns` of the tile.
template <class P, int Slabs>
struct StepScales {
  static constexpr int groups = P::tile_n / P::scale_columns;

  INLINE void read(const Tensors& t, const Tile& tile, int row, Index k) {
    const Index top = tile.top + row + thread_index() / 32 % 4 * 16 + thread_index() % 32 / 4;
    UNROLL for (int i = 0; i < 2 * Slabs; ++i)
      of_rows[i] = P::row_scale(t, tile.batch, minimum(top + i / 2 * 64 + i % 2 * 8, P::row_count(t) - 1), k);
    UNROLL for (int j = 0; j < groups; ++j)
      of_columns[j] =
          P::column_scale(t, tile.batch, minimum(tile.left + j * P::scale_columns, P::columns - 1), k);
  }
  INLINE float of(int slab, int block, int item) const {
    return of_rows[2 * slab + item / 2] * of_columns[8 * block / P::scale_columns];
  }

  float of_rows[2 * Slabs], of_columns[groups];
};

/// Tensor cores keep sums of fp8 in about 14 bits, so each step's are scaled and added up in f32. Meanwhile
/// the other consumer has the tensor cores.
template <class P, int Slabs, int Blocks>
INLINE void multiply_and_promote(float (&sums)[Slabs][Blocks][4], Ring<P>& ring, const Tensors& t,
                                 const Tile& tile, int row) {
  UNROLL for (int i = 0; i < Slabs * Blocks; ++i)
    clear(sums[i / Blocks][i % Blocks]);
  StepScales<P, Slabs> coming;
  coming.read(t, tile, row, tile.front);
  ROLLED for (int step = 0; step < tile.steps; ++step, ring.advance()) {
    const StepScales<P, Slabs> scales = coming;
    coming.read(t, tile, row, tile.front + static_cast<Index>(minimum(step + 1, tile.steps - 1)) * P::tile_k);
    acquire(ring);
    UNROLL for (int i = 0; i < Slabs; ++i) {
      float products[Blocks][4];
      pin_all(products);
      wgmma_fence();
      UNROLL for (int quarter = 0; quarter < 4; ++quarter)
        multiply_quarter(products, ring, row + 64 * i, quarter, quarter > 0);
      wgmma_commit();
      wgmma_wait<0>();
      pin_all(products);
      if (i == Slabs - 1) release(ring);
      UNROLL for (int j = 0; j < 4 * Blocks; ++j)
        sums[i][j / 4][j % 4] += scales.of(i, j / 4, j % 4) * products[j / 4][j % 4];
      pin_all(sums[i]);
    }
  }
}
