#pragma once

#include "gen/cuda/runtime/tensor_tiles.cuh"

// ---- Contractions by wgmma ----
// A block stays on its multiprocessor and takes tile after tile. Its first warpgroup fills a ring of stages,
// and the others multiply them, so the next tile's operands arrive during this one's epilogue.

/// A place in the ring. Each stage has one barrier that says that it is full, and one that it is empty.
template <class P>
struct Ring {
  static constexpr int a_bytes = P::tile_m * line_bytes;
  static constexpr int stage_bytes = a_bytes + P::tile_n * line_bytes;
  static_assert(P::stages * (stage_bytes + 16) == P::shared_bytes);

  int stage = 0;
  u32 parity = 0;

  INLINE u32 a() const { return stage * stage_bytes; }
  INLINE u32 b() const { return a() + a_bytes; }
  INLINE u32 full() const { return P::stages * stage_bytes + 16 * stage; }
  INLINE u32 empty() const { return full() + 8; }
  INLINE void advance() {
    if (++stage < P::stages) return;
    stage = 0;
    parity ^= 1;
  }
};

template <class X>
constexpr int tma_bytes_of = X::loader == Loader::tma ? X::tile_rows * line_bytes : 0;
template <class P>
constexpr int tma_bytes = tma_bytes_of<typename P::A> + tma_bytes_of<typename P::B>;

/// Whether the producer's threads copy an operand themselves, as they do the patches of a convolution.
template <class P>
constexpr bool gathers = tma_bytes<P> < Ring<P>::stage_bytes;

template <class X>
INLINE void load_step(const Tensors& t, const TensorMap& map, u32 target, u32 full, Index batch, Index top,
                      Index front) {
  if constexpr (X::loader != Loader::tma) {
    copy_step<X, 128>(t, target, thread_index(), batch, top, front);
  } else if (thread_index() == 0) {
    const auto load_box = [&](u32 place, Index x, Index y) {
      tma_load(place, map, full, static_cast<int>(x), static_cast<int>(y), static_cast<int>(batch));
    };
    if constexpr (X::is_depth_major) {
      load_box(target, front, top);
    } else {
      UNROLL for (int row = 0; row < X::tile_rows; row += 64)
        load_box(target + row * line_bytes, top + row, front);
    }
  }
}

template <class P>
INLINE void produce(const Tensors& t, const TensorMap& map_a, const TensorMap& map_b) {
  Ring<P> ring;
  for (Index number = block_index(); number < tile_count<P>; number += block_count()) {
    const Tile tile = tile_at<P>(number);
    if (is_surplus<P>(t, tile)) continue;
    ROLLED for (int step = 0; step < tile.steps; ++step, ring.advance()) {
      const Index front = tile.front + static_cast<Index>(step) * P::tile_k;
      mbarrier_wait(ring.empty(), ring.parity ^ 1);
      if (tma_bytes<P> > 0 && thread_index() == 0) mbarrier_arrive_expecting(ring.full(), tma_bytes<P>);
      load_step<typename P::A>(t, map_a, ring.a(), ring.full(), tile.batch, tile.top, front);
      load_step<typename P::B>(t, map_b, ring.b(), ring.full(), tile.batch, tile.left, front);
      if constexpr (gathers<P>) {
        mbarrier_track_copies(ring.full());
        mbarrier_arrive(ring.full());
      }
    }
  }
  if constexpr (gathers<P>) {
    cp_async_commit();
    cp_async_wait<0>();
  }
}

/// How wgmma finds rows from `row` on, in the `quarter`th 32 bytes of a step's depth.
template <class X>
INLINE u64 descriptor(u32 step, int row, int quarter) {
  constexpr u64 swizzle_128 = 1;
  constexpr u64 between_panels = X::is_depth_major ? 16 : 64 * line_bytes;
  constexpr u64 between_8_lines = 8 * line_bytes;
  const u32 start =
      shared_address(step + row * line_bytes) + quarter * (X::is_depth_major ? 32 : 16 * line_bytes);
  return (start & 0x3FFFF) >> 4 | between_panels >> 4 << 16 | between_8_lines >> 4 << 32 | swizzle_128 << 62;
}

template <class P>
INLINE void consume(const Tensors& t, int consumer) {
  using A = typename P::A;
  using B = typename P::B;
  using Instruction = Wgmma<typename A::Element, P::tile_n, !A::is_depth_major, !B::is_depth_major>;
  constexpr int down = P::tile_m / P::warps_m / 16;
  const int row = consumer * down * 64;
  const auto release = [](const Ring<P>& used) {
    if (thread_index() % 32 == 0) mbarrier_arrive(used.empty());
  };

  Ring<P> ring;
  for (Index number = block_index(); number < tile_count<P>; number += block_count()) {
    const Tile tile = tile_at<P>(number);
    if (is_surplus<P>(t, tile)) continue;
    typename P::Sum sums[down][P::tile_n / 8][4];
    Ring<P> previous;
    ROLLED for (int step = 0; step < tile.steps; ++step, previous = ring, ring.advance()) {
      mbarrier_wait(ring.full(), ring.parity);
      if constexpr (gathers<P>) fence_proxy_async();
      sync_warp();
      wgmma_fence();
      UNROLL for (int quarter = 0; quarter < 4; ++quarter) {
        UNROLL for (int i = 0; i < down; ++i) {
          Instruction::multiply(sums[i], descriptor<A>(ring.a(), row + 64 * i, quarter),
                                descriptor<B>(ring.b(), 0, quarter), step > 0 || quarter > 0);
        }
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > 0) release(previous);
    }
    sync_warp();
    wgmma_wait<0>();
    release(previous);
    UNROLL for (int i = 0; i < down; ++i) {
      UNROLL for (int j = 0; j < P::tile_n / 2; ++j)
        pin(sums[i][j / 4][j % 4]);
      finish_rows<P>(t, tile, row + 64 * i + thread_index() / 32 % 4 * 16, 0, sums[i]);
    }
  }
}

template <class P>
INLINE void run_wgmma(const Tensors& t, const TensorMap& map_a, const TensorMap& map_b) {
  if (thread_index() == 0) {
    for (Ring<P> ring; ring.parity == 0; ring.advance()) {
      mbarrier_init(ring.full(), (gathers<P> ? 128 : 0) + (tma_bytes<P> > 0 ? 1 : 0));
      mbarrier_init(ring.empty(), P::warps_m);
    }
    fence_proxy_async();
  }
  sync_threads();

  // Three warpgroups start with 168 registers for each thread.
  constexpr bool trades_registers = P::threads == 384;
  const int warpgroup = uniform(thread_index() / 128);
  if (warpgroup == 0) {
    if constexpr (trades_registers) give_up_registers<gathers<P> ? 88 : 40>();
    if (gathers<P> || thread_index() == 0) produce<P>(t, map_a, map_b);
  } else {
    if constexpr (trades_registers) claim_registers<gathers<P> ? 208 : 232>();
    consume<P>(t, warpgroup - 1);
  }
}
