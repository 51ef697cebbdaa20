#pragma once

#include "gen/runtime/host_math.h"

// ---- Memory, vectors and threads on a CPU ----

#define UNROLL _Pragma("GCC unroll 64")
#define ROLLED _Pragma("GCC unroll 1")
#define VECTOR _Pragma("omp simd")

struct Tensors;

template <class T, int Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
};
/// It may lie at any element.
template <class T, int Bytes = vector_bytes>
using Vector = typename VectorOf<T, Bytes>::Type;

constexpr int lanes = vector_bytes / 4;

/// Conversions give f16 in half vectors, and a load that spans two recent stores must wait for both.
template <class T>
constexpr int move_bytes = is_same<T, f16> && vector_bytes > 16 ? vector_bytes / 2 : vector_bytes;

template <class T>
INLINE T load(const T* source) {
  return *source;
}
template <class T>
INLINE void store(T* target, T value) {
  *target = value;
}

#ifdef __AVX2__
/// With AVX2, one shuffle is all the arithmetic that it takes.
template <class Bits = Vector<u32>>
INLINE Bits widened_bits(const bf16* source) {
  const auto& halves = *reinterpret_cast<const Vector<short, sizeof(Bits) / 2>*>(source);
  Bits bits;
  if constexpr (sizeof(Bits) == 32) {
    constexpr Bits places{0x01008080, 0x03028080, 0x05048080, 0x07068080,
                          0x09088080, 0x0B0A8080, 0x0D0C8080, 0x0F0E8080};
    asm("vbroadcasti128 %1, %0\n vpshufb %2, %0, %0" : "=&x"(bits) : "m"(halves), "x"(places));
    return bits;
  } else {
    asm("vpmovzxwd %1, %0" : "=v"(bits) : "v"(halves));
    return bits << 16;
  }
}
#endif

INLINE Vector<u32> rounded_bf16_bits(Vector<float> x) {
  const auto bits = reinterpret_cast<Vector<u32>>(x);
  return (x == x ? bits + 0x7FFF + (bits >> 16 & 1) : 0x7FC00000) >> 16;  // NOLINT(misc-redundant-expression)
}

#if defined(__AVX2__) && !defined(__AVX512F__)
/// Two vectors. Their halves are sorted first, so that each instruction rounds all 16.
INLINE Vector<unsigned short> round_two_to_bf16(const float* source) {
  constexpr Vector<u32> places{0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A,
                               0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A};
  Vector<u32> first = *reinterpret_cast<const Vector<u32>*>(source);
  Vector<u32> second = *reinterpret_cast<const Vector<u32>*>(source + lanes);
  Vector<unsigned short> low;
  Vector<unsigned short> high;
  int has_nan = 0;
  asm("vcmpunordps %3, %2, %1\n vmovmskps %1, %0" : "=r"(has_nan), "=x"(low) : "x"(first), "x"(second));
  if (__builtin_expect(has_nan, 0) != 0) {
    first = rounded_bf16_bits(reinterpret_cast<Vector<float>>(first)) << 16;
    second = rounded_bf16_bits(reinterpret_cast<Vector<float>>(second)) << 16;
  }
  asm("vpshufb %4, %2, %2\n vpshufb %4, %3, %3\n vpunpcklqdq %3, %2, %0\n vpunpckhqdq %3, %2, %1"
      : "=&x"(low), "=x"(high), "+&x"(first), "+&x"(second)
      : "x"(places));
  // The top bit of the average is the carry out of low + 0x7FFF + (high & 1).
  asm("vpavgw %1, %0, %0" : "+x"(low) : "x"((high & 1) | 0x7FFE));
  asm("vpermq $0xD8, %1, %0" : "=x"(high) : "x"(high + (low >> 15)));
  return high;
}
#endif

/// A whole run, of one type or widened.
template <class To, int Width, class From>
INLINE void convert_run(To (&values)[Width], const From* source) {
  if constexpr (is_same<To, From>) {
    constexpr int bytes = Width * sizeof(To);
    constexpr int most = minimum(move_bytes<To>, bytes & -bytes);
    constexpr int step = most >= 16 ? most : sizeof(To);
    UNROLL for (int at = 0; at < bytes; at += step) {
      *reinterpret_cast<Vector<char, step>*>(reinterpret_cast<char*>(values) + at) =
          *reinterpret_cast<const Vector<char, step>*>(reinterpret_cast<const char*>(source) + at);
    }
#ifdef __F16C__
  } else if constexpr (is_same<From, f16> && Width % lanes == 0 && vector_bytes > 16) {
    UNROLL for (int lane = 0; lane < Width; lane += lanes) {
      asm("vcvtph2ps %1, %0"
          : "=v"(*reinterpret_cast<Vector<float>*>(values + lane))
          : "v"(*reinterpret_cast<const Vector<short, vector_bytes / 2>*>(source + lane)));
    }
  } else if constexpr (is_same<From, bf16> && Width % lanes == 0 && vector_bytes > 16) {
    UNROLL for (int lane = 0; lane < Width; lane += lanes)
      *reinterpret_cast<Vector<u32>*>(values + lane) = widened_bits(source + lane);
#endif
  } else {
    VECTOR for (int lane = 0; lane < Width; ++lane)
      values[lane] = widen(source[lane]);
  }
}

INLINE Vector<int> lane_numbers() {
  Vector<int> numbers{};
  UNROLL for (int lane = 0; lane < lanes; ++lane)
    numbers[lane] = lane;
  return numbers;
}

/// Lanes from `count` on become 0.
template <int Alignment, class To, int Width, class From>
INLINE void load_run(To (&values)[Width], const From* source, int count) {
  if (count == Width) return convert_run(values, source);
#ifdef __AVX2__
  if constexpr (is_same<To, From> && sizeof(To) == 4 && Width == lanes && vector_bytes == 32) {
    // A vector that is put together in memory could be read only once all its parts have arrived there.
    asm("vmaskmovps %2, %1, %0"
        : "=x"(*reinterpret_cast<Vector<To>*>(values))
        : "x"(lane_numbers() < count), "m"(*reinterpret_cast<const From(*)[Width]>(source)));
    return;
  }
#endif
  From padded[Width] = {};
  for (int lane = 0; lane < count && lane < Width; ++lane) padded[lane] = source[lane];
  convert_run(values, padded);
}

template <class To, int Width, class From>
INLINE void narrow_run(To (&values)[Width], const From (&wide)[Width]) {
#ifdef __F16C__
  if constexpr (is_same<To, f16> && Width % lanes == 0 && vector_bytes > 16) {
    UNROLL for (int lane = 0; lane < Width; lane += lanes) {
      asm("vcvtps2ph $0, %1, %0"
          : "=v"(*reinterpret_cast<Vector<short, vector_bytes / 2>*>(values + lane))
          : "v"(*reinterpret_cast<const Vector<float>*>(wide + lane)));
    }
    return;
  }
#endif
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (is_same<To, bf16> && Width % 16 == 0) {
    UNROLL for (int lane = 0; lane < Width; lane += 16)
      *reinterpret_cast<Vector<unsigned short>*>(values + lane) = round_two_to_bf16(wide + lane);
    return;
  }
#endif
  if constexpr (is_same<To, bf16> && Width % lanes == 0) {  // or compilers would work in half vectors
    using Halves = Vector<unsigned short, vector_bytes / 2>;
    UNROLL for (int lane = 0; lane < Width; lane += lanes)
      *reinterpret_cast<Halves*>(values + lane) = __builtin_convertvector(
          rounded_bf16_bits(*reinterpret_cast<const Vector<float>*>(wide + lane)), Halves);
    return;
  }
  VECTOR for (int lane = 0; lane < Width; ++lane)
    values[lane] = narrow<To>(wide[lane]);
}

template <int Alignment, class T, int Width>
INLINE void store_run(T* target, const T (&values)[Width], int count) {
  if (count == Width) return convert_run(*reinterpret_cast<T(*)[Width]>(target), values);
  for (int lane = 0; lane < count && lane < Width; ++lane) target[lane] = values[lane];
}

/// Writes past the caches, which spares reading the old contents. Threads end with finish_streams().
template <int Alignment, class T, int Width>
INLINE void stream_run(T* target, const T (&values)[Width], int count) {
#ifdef __AVX__
  using Chunk = Vector<float, move_bytes<T>>;
  if (count == Width && sizeof values % sizeof(Chunk) == 0 &&
      reinterpret_cast<u64>(target) % sizeof(Chunk) == 0) {
    UNROLL for (u64 i = 0; i < sizeof values / sizeof(Chunk); ++i) {
      asm("vmovntps %1, %0"
          : "=m"(reinterpret_cast<Chunk*>(target)[i])
          : "v"(reinterpret_cast<const Chunk*>(values)[i]));
    }
    return;
  }
#endif
  store_run<Alignment>(target, values, count);
}

INLINE void finish_streams() {
#ifdef __AVX__
  asm volatile("sfence" ::: "memory");
#endif
}

/// Runs `work(thread, threads)` for each thread, unless one task is all there is. Without OpenMP they run one
/// after another.
template <int Threads, class Work>
INLINE void on_threads(Index tasks, const Work& work) {
  if constexpr (Threads == 1) {
    work(0, 1);
  } else {
    const int threads = tasks > 1 ? Threads : 1;
#pragma omp parallel for num_threads(Threads) schedule(static, 1) if (threads > 1)
    for (int thread = 0; thread < threads; ++thread) work(thread, threads);
  }
}

/// Gives each thread a stretch of neighbouring tasks: `work(thread, first, end)`.
template <int Threads, class Work>
INLINE void for_each_stretch(Index tasks, const Work& work) {
  on_threads<Threads>(tasks, [&](int thread, int threads) {
    work(thread, tasks * thread / threads, tasks * (thread + 1) / threads);
    finish_streams();
  });
}

template <int Threads, class Work>
INLINE void for_each_task(Index tasks, const Work& work) {
  for_each_stretch<Threads>(tasks, [&](int /*thread*/, Index first, Index end) {
    for (Index task = first; task < end; ++task) work(task);
  });
}

/// Each thread takes the next task when it is free: `work(thread, task)`.
template <int Threads, class Work>
INLINE void share_out(Index tasks, const Work& work) {
  Index taken = 0;
  on_threads<Threads>(tasks, [&](int thread, int threads) {
    for (Index task = thread; task < tasks; task = threads + __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED))
      work(thread, task);
  });
}

/// A thread's own memory.
template <class Memory, class P>
INLINE Memory& scratch_of(const Tensors& t, int thread) {
  static_assert(sizeof(Memory) <= P::scratch_bytes);
  return *reinterpret_cast<Memory*>(P::scratch(t) + thread * P::scratch_bytes);
}
