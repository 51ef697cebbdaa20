#pragma once

#include "gen/runtime/types.h"

// ---- The GPU's instructions. Shared memory is addressed by its offset in bytes. ----

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
/// It may take all of a multiprocessor's registers. Otherwise ptxas spills a few to fit one more block, and
/// ignores setmaxnreg.
#define GREEDY_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define GRID_CONSTANT const __grid_constant__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define VECTOR UNROLL

extern __shared__ __align__(1024) char shared_memory[];

struct alignas(128) TensorMap {
  u64 opaque[16];
};

// The masks change nothing. They show the compiler that dividing these needs no care for a sign.
INLINE int thread_index() { return threadIdx.x & 1023; }
INLINE int block_index() { return blockIdx.x & 0x7FFFFFFF; }
INLINE int block_count() { return gridDim.x; }
INLINE void sync_threads() { __syncthreads(); }
INLINE void sync_warp() { __syncwarp(); }
INLINE u32 shared_address(u32 offset) {
  return static_cast<u32>(__cvta_generic_to_shared(shared_memory)) + offset;
}

template <class T>
INLINE T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xFFFFFFFF, value, mask);
}

/// For a value that a warp's lanes agree on. It shows the compiler that, so one uniform register holds it.
template <class T>
INLINE T uniform(T value) {
  return __shfl_sync(0xFFFFFFFF, value, 0);
}

/// Hides which of its bits are 0, or the compiler would add constants by OR, which a load cannot absorb.
INLINE u32 opaque(u32 offset) {
  asm("" : "+r"(offset));
  return offset;
}

/// (word & mask) ^ flip in one instruction, which the compiler does not find if both are constants.
INLINE u32 mask_and_flip(u32 word, u32 mask, u32 flip) {
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, 0x6A;" : "=r"(result) : "r"(word), "r"(mask), "r"(flip));
  return result;
}

/// Each of the 4 low nibbles of `picks` takes one of the 8 bytes, or with its top bit only that byte's sign.
INLINE u32 permute_bytes(u32 low, u32 high, u32 picks) {
  u32 bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(picks));
  return bytes;
}

template <class T>
INLINE T load(const T* source) {
  return *source;
}
template <class T>
INLINE void store(T* target, T value) {
  *target = value;
}
template <class T>
INLINE T load_shared(u32 offset) {
  return *reinterpret_cast<const T*>(shared_memory + offset);
}
template <class T>
INLINE void store_shared(u32 offset, T value) {
  *reinterpret_cast<T*>(shared_memory + offset) = value;
}

INLINE float widen(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

template <class T, class Wide>
INLINE T narrow(Wide x) {
  T result;
  if constexpr (is_same<T, f16>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  } else if constexpr (is_same<T, bf16>) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
#else
    result = round_to_bf16(x);
#endif
  } else {
    result = narrow_in_software<T>(x);
  }
  return result;
}

INLINE int to_int(float x) { return __float2int_rz(x); }
INLINE float exp_of(float x) { return expf(x); }
/// Within 2 units in the last place. What would be subnormal is 0.
INLINE float power_of_two(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
/// Within 1 unit in the last place, with the same limit.
INLINE float reciprocal(float x) {
  float inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  return inverse;
}
INLINE float larger_number(float a, float b) { return fmaxf(a, b); }
INLINE float log_of(float x) { return logf(x); }
INLINE float sqrt_of(float x) { return sqrtf(x); }
INLINE float tanh_of(float x) { return tanhf(x); }
INLINE float erf_of(float x) { return erff(x); }
INLINE float sin_of(float x) { return sinf(x); }
INLINE float cos_of(float x) { return cosf(x); }
