#pragma once

#include "gen/cuda/runtime/ring.cuh"

// ---- Filling the ring ----
// Where the blocks of a cluster need the same operand, each loads a share of its lines for all `Sharers`.

/// How a convolution's windows lie along one side of an image. See Window in gen/cuda/window.h.
template <int Positions, int Stride, int First, int Taps, int Dilation>
struct WindowSide {
  static constexpr int positions = Positions, taps = Taps;
  static INLINE int corner(int position) { return First + position % Positions * Stride; }
  static INLINE u16 offset(int tap) {
    return static_cast<u16>((tap % Taps - (Dilation < 0 ? Taps - 1 : 0)) * Dilation);
  }
};

template <class X, int Sharers>
INLINE void load_by_tma(const TensorMap& map, u32 target, u32 full, int batch, int top, int front) {
  constexpr int lines = (X::is_depth_major ? X::lines : 64) / Sharers;
  const int first = block_index() % Sharers * lines;
  target += first * line_bytes;
  if constexpr (X::loader == Loader::im2col) {
    using Across = typename X::Across;
    using Down = typename X::Down;
    const int row = top + first;
    const int tap = front / X::channels;
    tma_load_im2col<Sharers>(
        target, map, full, front % X::channels, Across::corner(row), Down::corner(row / Across::positions),
        row / (Across::positions * Down::positions), Across::offset(tap), Down::offset(tap / Across::taps));
  } else if constexpr (X::is_depth_major) {
    tma_load<Sharers>(target, map, full, front, top + first, batch);
  } else {
    UNROLL for (int row = 0; row < X::lines; row += 64)
      tma_load<Sharers>(target + row * line_bytes, map, full, top + row, front + first, batch);
  }
}

template <class X, int Sharers>
INLINE void load_step(const Tensors& t, const TensorMap& map, u32 target, u32 full, Index batch, Index top,
                      Index front) {
  if constexpr (X::loader < Loader::tma) {
    copy_step<X, 128, true>(t, target, thread_index(), batch, top, front);
  } else if (thread_index() == 0) {
    load_by_tma<X, Sharers>(map, target, full, static_cast<int>(batch), static_cast<int>(top),
                            static_cast<int>(front));
  }
}

template <class P>
INLINE void produce(const Tensors& t, const Maps& maps) {
  Ring<P> ring;
  Piece piece;
  for (Pieces<P> pieces; pieces.next(t, piece);) {
    ROLLED for (int step = 0; step < piece.steps; ++step, ring.advance()) {
      const Index front = piece.front + static_cast<Index>(step) * P::tile_k;
      mbarrier_wait(ring.empty(), ring.parity ^ 1);
      if (tma_bytes<P> > 0 && thread_index() == 0) mbarrier_arrive_expecting(ring.full(), tma_bytes<P>);
      load_step<typename P::A, P::cluster_n>(t, maps.a, ring.a(), ring.full(), piece.batch, piece.top, front);
      load_step<typename P::B, P::cluster_m>(t, maps.b, ring.b(), ring.full(), piece.batch, piece.left,
                                             front);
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
  // A block must not end while another can still arrive at its barriers.
  ROLLED for (int stage = 0; cluster_blocks<P> > 1 && stage < P::stages; ++stage, ring.advance())
    mbarrier_wait(ring.empty(), ring.parity ^ 1);
}
