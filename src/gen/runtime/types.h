#pragma once

// ---- Types and arithmetic ----

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#else
#define INLINE inline __attribute__((always_inline))
#endif

using i8 = signed char;
using u32 = unsigned;
using u64 = unsigned long long;
struct f16 {  // NOLINT(readability-identifier-naming)
  unsigned short bits;
};
struct bf16 {  // NOLINT(readability-identifier-naming)
  unsigned short bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class To, class From>
INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

INLINE float from_bits(u32 bits) { return bit_cast<float>(bits); }
INLINE float infinity() { return from_bits(0x7F800000); }

INLINE int widen(i8 x) { return x; }
INLINE int widen(int x) { return x; }
INLINE float widen(float x) { return x; }
INLINE float widen(bf16 x) { return from_bits(u32{x.bits} << 16); }

template <class T>
INLINE constexpr bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// To the nearest, ties to even.
INLINE u32 rounded_bf16_bits(float x) {
  const u32 bits = bit_cast<u32>(x);
  return ((bits + 0x7FFF + (bits >> 16 & 1)) | (is_nan(x) ? 0x7FC00000 : 0)) >> 16;
}
INLINE bf16 round_to_bf16(float x) { return {static_cast<unsigned short>(rounded_bf16_bits(x))}; }

INLINE int magnitude(int x) { return x < 0 ? static_cast<int>(0U - static_cast<u32>(x)) : x; }
INLINE float magnitude(float x) { return from_bits(bit_cast<u32>(x) & 0x7FFFFFFF); }

// These two pass NaN on.
template <class T>
INLINE constexpr T minimum(T a, T b) {
  const T least = a < b ? a : b;
  return is_nan(a) ? a : least;
}
template <class T>
INLINE constexpr T maximum(T a, T b) {
  const T most = a > b ? a : b;
  return is_nan(a) ? a : most;
}

// These two round down.
template <class T>
INLINE T floor_divide(T a, T divisor) {
  return a / divisor - (a % divisor < 0);
}
template <class T>
INLINE T modulo(T a, T divisor) {
  return a % divisor + (a % divisor < 0 ? divisor : 0);
}
