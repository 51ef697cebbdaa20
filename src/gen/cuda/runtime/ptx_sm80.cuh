#pragma once

#include "gen/cuda/runtime/ptx.cuh"

// ---- Instructions of sm_80 and later ----

/// Copies 16 bytes, or writes zeros and reads nothing.
INLINE void cp_async(u32 offset, const void* source, bool is_inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(offset)),
               "l"(__cvta_generic_to_global(source)), "r"(is_inside ? 16 : 0)
               : "memory");
}
INLINE void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending>
INLINE void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Four matrices of 8 rows by 16 bytes. Each lane names one row.
template <bool Transposes>
INLINE void ldmatrix(u32 (&r)[4], u32 offset) {
  if constexpr (Transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(offset))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(offset))
                 : "memory");
  }
}

/// Two values as one register of f16 or bf16.
template <class Element>
INLINE u32 narrow_pair(float low, float high) {
  u32 pair;
  if constexpr (is_same<Element, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// a b + c in each half, rounded once.
template <class Element>
INLINE u32 fma_pairs(u32 a, u32 b, u32 c) {
  u32 pair;
  if constexpr (is_same<Element, f16>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
  }
  return pair;
}

#define MMA(shape, types, sum)                                           \
  asm("mma.sync.aligned." shape ".row.col." types                        \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// d += a b, for 16 rows, 8 columns and 32 bytes of depth. Elements that are `float` count as tf32.
template <class Element, class Sum>
INLINE void mma(Sum (&d)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  if constexpr (is_same<Element, f16>) {
    MMA("m16n8k16", "f32.f16.f16.f32", "+f");
  } else if constexpr (is_same<Element, bf16>) {
    MMA("m16n8k16", "f32.bf16.bf16.f32", "+f");
  } else if constexpr (is_same<Element, float>) {
    MMA("m16n8k8", "f32.tf32.tf32.f32", "+f");
  } else {
    MMA("m16n8k32", "s32.s8.s8.s32", "+r");
  }
}
