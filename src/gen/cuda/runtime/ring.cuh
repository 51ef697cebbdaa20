#pragma once

#include "gen/cuda/runtime/pieces.cuh"

// ---- The shared memory of the wgmma loop ----
// The ring's stages come first, then the boxes in which results are staged, and then the mbarriers.

struct Maps {
  const TensorMap &a, &b, &result, &addend;
};

/// A place in the ring. Each stage has one barrier that says that it is full, and one that it is empty.
template <class P>
struct Ring {
  static constexpr int a_bytes = P::A::lines * line_bytes;
  static constexpr int stage_bytes = a_bytes + P::B::lines * line_bytes;

  int stage = 0;
  u32 parity = 0;

  INLINE u32 a() const { return stage * stage_bytes; }
  INLINE u32 b() const { return a() + a_bytes; }
  INLINE u32 full() const { return P::barriers_at + 16 * stage; }
  INLINE u32 empty() const { return full() + 8; }

  INLINE void advance() {
    if (++stage < P::stages) return;
    stage = 0;
    parity ^= 1;
  }
  INLINE void skip(int steps) {
    parity ^= (stage + steps) / P::stages % 2;
    stage = (stage + steps) % P::stages;
  }
};

/// Under ping-pong, it says that a consumer may have the tensor cores.
template <class P>
INLINE u32 turn_barrier(int consumer) {
  return P::barriers_at + 16 * P::stages + 8 * consumer;
}

/// It says that the addends of a consumer's warp have arrived.
template <class P>
INLINE u32 addend_barrier(int warp) {
  return turn_barrier<P>(2) + 8 * warp;
}

template <class X>
constexpr int tma_bytes_of = X::loader >= Loader::tma ? X::lines * line_bytes : 0;
template <class P>
constexpr int tma_bytes = tma_bytes_of<typename P::A> + tma_bytes_of<typename P::B>;

/// Whether the producer's threads copy an operand themselves, since TMA cannot describe it.
template <class P>
constexpr bool gathers = tma_bytes<P> < Ring<P>::stage_bytes;

template <class P>
INLINE void initialise_barriers() {
  for (Ring<P> ring; ring.parity == 0; ring.advance()) {
    mbarrier_init(ring.full(), (gathers<P> ? 128 : 0) + (tma_bytes<P> > 0 ? 1 : 0));
    mbarrier_init(ring.empty(), cluster_blocks<P> * P::warps_m);
  }
  for (int consumer = 0; P::ping_pong && consumer < 2; ++consumer)
    mbarrier_init(turn_barrier<P>(consumer), 4);
  for (int warp = 0; P::stages_addend && warp < 8; ++warp) mbarrier_init(addend_barrier<P>(warp), 1);
  fence_proxy_async();
}
