#pragma once

#include "gen/emulator/machine.h"
#include "gen/runtime/host_math.h"

// ---- Stands in for the ptx*.cuh files: the same functions, on the emulator ----

#define KERNEL(threads) extern "C" void
#define GREEDY_KERNEL(threads) extern "C" void
#define CLUSTER(blocks)
#define GRID_CONSTANT const
#define UNROLL
#define ROLLED
#define VECTOR

using kprof::gen::Machine;
using kprof::gen::MatrixType;

inline Machine* machine;

struct alignas(128) TensorMap {
  u64 opaque[16];
};

inline int thread_index() { return machine->thread; }
inline int block_index() { return machine->block; }
inline int block_count() { return machine->blocks; }
inline void sync_threads() { machine->sync_threads(); }
inline void sync_cluster() { machine->sync_cluster(); }
inline void sync_warp() { machine->shuffle_xor(0, 0); }
inline u32 shared_address(u32 offset) { return Machine::shared_base + offset; }

template <class T>
T shuffle_xor(T value, int mask) {
  struct Words {
    u32 at[sizeof(T) / 4];
  } words = bit_cast<Words>(value);
  for (u32& word : words.at) word = machine->shuffle_xor(word, mask);
  return bit_cast<T>(words);
}

template <class T>
T uniform(T value) {
  sync_warp();
  return value;
}

inline u32 opaque(u32 offset) { return offset; }
inline u32 mask_and_flip(u32 word, u32 mask, u32 flip) { return (word & mask) ^ flip; }
inline u32 permute_bytes(u32 low, u32 high, u32 picks) {
  u32 bytes = 0;
  for (int i = 0; i < 4; ++i, picks >>= 4) {
    const u32 byte = (u64{high} << 32 | low) >> 8 * (picks & 7) & 0xFF;
    bytes |= ((picks & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return bytes;
}

inline float power_of_two(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }
inline float reciprocal(float x) { return magnitude(x) > 0x1p126F ? 0 * (1 / x) : 1 / x; }
inline float larger_number(float a, float b) { return __builtin_fmaxf(a, b); }

template <class Element>
u32 narrow_pair(float low, float high) {
  return narrow<Element>(low).bits | u32{narrow<Element>(high).bits} << 16;
}
/// It rounds twice, which is the same where the result is exact as an f32.
template <class Element>
u32 fma_pairs(u32 a, u32 b, u32 c) {
  const auto half = [&](int shift) {
    const auto of = [shift](u32 pair) { return widen(Element{static_cast<unsigned short>(pair >> shift)}); };
    return __builtin_fmaf(of(a), of(b), of(c));
  };
  return narrow_pair<Element>(half(0), half(16));
}

template <class T>
T load(const T* source) {
  machine->touch_global(source, sizeof(T), false);
  return *source;
}
template <class T>
void store(T* target, T value) {
  machine->touch_global(target, sizeof(T), true);
  *target = value;
}
template <class T>
T load_shared(u32 offset, int site = __builtin_LINE()) {
  return *static_cast<T*>(machine->touch_shared(offset, sizeof(T), false, site));
}
template <class T>
void store_shared(u32 offset, T value, int site = __builtin_LINE()) {
  *static_cast<T*>(machine->touch_shared(offset, sizeof(T), true, site)) = value;
}

inline void cp_async(u32 offset, const void* source, bool is_inside, int site = __builtin_LINE()) {
  machine->cp_async(offset, source, is_inside, site);
}
inline void cp_async_commit() { machine->cp_async_commit(); }
template <int Pending>
void cp_async_wait() {
  machine->cp_async_wait(Pending);
}

template <class Element>
constexpr MatrixType matrix_type = MatrixType::i8;
template <>
inline constexpr MatrixType matrix_type<f16> = MatrixType::f16;
template <>
inline constexpr MatrixType matrix_type<bf16> = MatrixType::bf16;
template <>
inline constexpr MatrixType matrix_type<float> = MatrixType::tf32;
template <>
inline constexpr MatrixType matrix_type<f8e4m3> = MatrixType::e4m3;
template <>
inline constexpr MatrixType matrix_type<f8e5m2> = MatrixType::e5m2;

inline void stmatrix(u32 offset, const u32 (&r)[4]) { machine->stmatrix(offset, r); }
template <bool Transposes>
void ldmatrix(u32 (&r)[4], u32 offset) {
  machine->ldmatrix(r, offset, Transposes);
}
template <class Element, class Sum>
void mma(Sum (&d)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  machine->mma(matrix_type<Element>, d, a, b0, b1);
}

inline void mbarrier_init(u32 barrier, int arrivals) { machine->mbarrier_init(barrier, arrivals); }
inline void mbarrier_arrive(u32 barrier) { machine->mbarrier_arrive(barrier, 0); }
inline void mbarrier_arrive_in(int rank, u32 barrier) { machine->mbarrier_arrive_in(rank, barrier); }
inline void mbarrier_arrive_expecting(u32 barrier, u32 bytes) { machine->mbarrier_arrive(barrier, bytes); }
inline void mbarrier_track_copies(u32 barrier) { machine->mbarrier_track_copies(barrier); }
inline void mbarrier_wait(u32 barrier, u32 parity) { machine->mbarrier_wait(barrier, parity); }
inline void fence_proxy_async() { machine->fence_proxy_async(); }
template <int Blocks = 1>
void tma_load(u32 offset, const TensorMap& map, u32 barrier, int x, int y, int z) {
  machine->tma_load(offset, &map, barrier, {3, {x, y, z, 0}, {}}, Blocks);
}
template <int Blocks = 1>
void tma_load_im2col(u32 offset, const TensorMap& map, u32 barrier, int channel, int x, int y, int image,
                     u16 right, u16 down) {
  machine->tma_load(offset, &map, barrier, {4, {channel, x, y, image}, {right, down}}, Blocks);
}
inline void tma_store(const TensorMap& map, u32 offset, int x, int y, int z) {
  machine->tma_store(&map, offset, {3, {x, y, z, 0}, {}});
}
template <int Pending>
void tma_store_wait() {
  machine->tma_store_wait(Pending);
}

template <class Sum>
void store_in_l2(u32* target, const Sum (&r)[4]) {
  machine->touch_global(target, sizeof r, true);
  __builtin_memcpy(target, r, sizeof r);
}
template <class Sum>
void load_from_l2(Sum (&r)[4], const u32* source) {
  machine->touch_global(source, sizeof r, false);
  __builtin_memcpy(r, source, sizeof r);
}
inline void set_flag(u64* flag, u64 value) { store(flag, value); }
inline void wait_for_flag(const u64* flag, u64 value) { machine->wait_for_flag(flag, value); }

// Kernels run one after another, and maps need no fetching.
inline void follow_earlier_kernel() {}
inline void prefetch_map(const TensorMap& /*map*/) {}

// Registers are ptxas's concern.
template <int Count>
void give_up_registers() {}
template <int Count>
void claim_registers() {}
template <class Sum>
void pin(Sum& /*sum*/) {}
inline void wgmma_fence() {}

inline void wgmma_commit() { machine->wgmma_commit(); }
template <int Pending>
void wgmma_wait() {
  machine->wgmma_wait(Pending);
}

template <class Element, int N, bool TransposesA, bool TransposesB>
struct Wgmma {
  template <class Sum>
  static void multiply(Sum (&d)[N / 8][4], u64 a, u64 b, bool adds) {
    machine->wgmma({matrix_type<Element>, N, TransposesA, TransposesB}, d, a, b, adds);
  }
};

/// Calls a kernel as cuLaunchKernel does, with a pointer to each argument.
template <class... Parameters>
void call_kernel(void (*kernel)(Parameters...), Machine* caller, void* const* arguments) {
  machine = caller;
  struct InOrder {
    InOrder(void (*function)(Parameters...), Parameters... values) { function(values...); }
  };
  InOrder{kernel, *static_cast<Parameters*>(*arguments++)...};
}
