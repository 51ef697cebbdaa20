#pragma once

#include "gen/cuda/runtime/ptx_sm80.cuh"

// ---- Instructions of sm_90a ----

/// Neighbouring blocks that run at the same time, and can reach each other's shared memory.
#define CLUSTER(blocks) __cluster_dims__(blocks, 1, 1)

/// For all threads of a cluster. After it, each block may use the mbarriers that the others initialised.
INLINE void sync_cluster() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive.relaxed;\n"
      "barrier.cluster.wait;" ::
          : "memory");
}

/// A kernel that was launched early must call this before it touches global memory. The next may then start.
INLINE void follow_earlier_kernel() {
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
}

INLINE void mbarrier_init(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
               : "memory");
}
INLINE void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}
/// The same in the cluster's block of this rank.
INLINE void mbarrier_arrive_in(int rank, u32 barrier) {
  asm volatile(
      "{\n"
      ".reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}" ::"r"(shared_address(barrier)),
      "r"(rank)
      : "memory");
}
/// Arrives, and makes the phase also wait for this many bytes from TMA.
INLINE void mbarrier_arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(bytes)
               : "memory");
}
/// Makes the phase also wait for this thread's copies so far. It does not count as an arrival.
INLINE void mbarrier_track_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(shared_address(barrier)) : "memory");
}
/// Returns once the barrier's phase is no longer of this parity.
INLINE void mbarrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{\n"
      ".reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again;\n"
      "}" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/// Shows what threads have written to shared memory to TMA and wgmma.
INLINE void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

#define TMA_LOAD(rank, mode) \
  "cp.async.bulk.tensor." rank ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"

/// With more than one of `Blocks`, the box goes to the same place in each of the cluster's blocks, and counts
/// at the barrier of each.
template <int Blocks = 1>
INLINE void tma_load(u32 offset, const TensorMap& map, u32 barrier, int x, int y, int z) {
  if constexpr (Blocks == 1) {
    asm volatile(TMA_LOAD("3d", "") " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(shared_address(offset)),
                 "l"(&map), "r"(shared_address(barrier)), "r"(x), "r"(y), "r"(z)
                 : "memory");
  } else {
    asm volatile(TMA_LOAD("3d", "") ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(
                     shared_address(offset)),
                 "l"(&map), "r"(shared_address(barrier)), "r"(x), "r"(y), "r"(z),
                 "h"(static_cast<u16>((1 << Blocks) - 1))
                 : "memory");
  }
}

/// A line for each of the windows that follow the one whose corner is at `x` and `y`. It holds the pixel that
/// lies `right` and `down` from that window's corner.
template <int Blocks = 1>
INLINE void tma_load_im2col(u32 offset, const TensorMap& map, u32 barrier, int channel, int x, int y,
                            int image, u16 right, u16 down) {
  if constexpr (Blocks == 1) {
    asm volatile(TMA_LOAD("4d", ".im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(
                     shared_address(offset)),
                 "l"(&map), "r"(shared_address(barrier)), "r"(channel), "r"(x), "r"(y), "r"(image),
                 "h"(right), "h"(down)
                 : "memory");
  } else {
    asm volatile(
        TMA_LOAD("4d", ".im2col") ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;" ::
            "r"(shared_address(offset)),
        "l"(&map), "r"(shared_address(barrier)), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(right),
        "h"(down), "h"(static_cast<u16>((1 << Blocks) - 1))
        : "memory");
  }
}

/// Starts to store a box, as a group of its own. What lies outside the tensor is left out.
INLINE void tma_store(const TensorMap& map, u32 offset, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(shared_address(offset)), "r"(x), "r"(y), "r"(z)
      : "memory");
}
/// Returns when all but so many of this thread's stores have read their boxes.
template <int Pending>
INLINE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// The reverse of ldmatrix.
INLINE void stmatrix(u32 offset, const u32 (&r)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(offset)),
      "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])
      : "memory");
}

#define STORE_IN_L2(sum)                                                                              \
  asm volatile("st.global.cg.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(target)), \
               sum(r[0]), sum(r[1]), sum(r[2]), sum(r[3])                                             \
               : "memory")
#define LOAD_FROM_L2(sum)                                    \
  asm volatile("ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];" \
               : sum(r[0]), sum(r[1]), sum(r[2]), sum(r[3])  \
               : "l"(__cvta_generic_to_global(source))       \
               : "memory")

// These pass sums from one block to another, past the first-level caches. If floats went as their bits, the
// compiler would keep them as integers, and copy them between one wgmma and the next.
INLINE void store_in_l2(u32* target, const float (&r)[4]) { STORE_IN_L2("f"); }
INLINE void store_in_l2(u32* target, const int (&r)[4]) { STORE_IN_L2("r"); }
INLINE void load_from_l2(float (&r)[4], const u32* source) { LOAD_FROM_L2("=f"); }
INLINE void load_from_l2(int (&r)[4], const u32* source) { LOAD_FROM_L2("=r"); }

/// Whoever has waited for this value also sees what was written before it.
INLINE void set_flag(u64* flag, u64 value) {
  asm volatile("st.release.gpu.global.b64 [%0], %1;" ::"l"(__cvta_generic_to_global(flag)), "l"(value)
               : "memory");
}
INLINE void wait_for_flag(const u64* flag, u64 value) {
  for (u64 seen = ~value; seen != value;) {
    asm volatile("ld.acquire.gpu.global.b64 %0, [%1];"
                 : "=l"(seen)
                 : "l"(__cvta_generic_to_global(flag))
                 : "memory");
  }
}

template <int Count>
INLINE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
INLINE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving the use of a register across the wait for its wgmma.
INLINE void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
INLINE void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }

/// Its `multiply` is d = a b or d += a b, for 64 rows, N columns and 32 bytes of depth.
template <class Element, int N, bool TransposesA, bool TransposesB>
struct Wgmma;
