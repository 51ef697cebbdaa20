#pragma once

// ---- Types and arithmetic ----

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#else
#define INLINE inline __attribute__((always_inline))
#endif

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
struct f16 {  // NOLINT(readability-identifier-naming)
  unsigned short bits;
};
struct bf16 {  // NOLINT(readability-identifier-naming)
  unsigned short bits;
};
struct f8e4m3 {  // NOLINT(readability-identifier-naming)
  u8 bits;
};
struct f8e5m2 {  // NOLINT(readability-identifier-naming)
  u8 bits;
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
INLINE int widen(u8 x) { return x; }
INLINE int widen(u16 x) { return x; }
INLINE int widen(int x) { return x; }
INLINE u32 widen(u32 x) { return x; }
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
INLINE u32 magnitude(u32 x) { return x; }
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

/// An fp8 whose normal numbers start at 2^`LeastExponent`. Codes above `Highest` are not finite.
template <int FractionBits, int LeastExponent, u32 Highest>
struct Float8 {
  static constexpr int shift = 23 - FractionBits;
  static constexpr u32 least_normal = u32{127 + LeastExponent} << 23;
  static constexpr u32 rebias = least_normal - (1U << 23);
  static constexpr u32 nan = 0x7F;

  static INLINE float widen(u32 bits) {
    const u32 size = bits & 0x7F;
    const u32 tiny = bit_cast<u32>(from_bits(least_normal + (size << shift)) - from_bits(least_normal));
    const u32 finite = size < 1U << FractionBits ? tiny : rebias + (size << shift);
    const u32 beyond = (size & ((1U << FractionBits) - 1)) == 0 ? 0x7F800000 : 0x7FC00000;
    return from_bits((size > Highest ? beyond : finite) | (bits & 0x80) << 24);
  }

  /// To the nearest, ties to even. A type without infinity saturates.
  static INLINE u8 narrow(float x) {
    const u32 size = bit_cast<u32>(magnitude(x));
    const u32 normal = (size - rebias + (1U << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
    const u32 tiny = bit_cast<u32>(magnitude(x) + from_bits(least_normal + (shift << 23))) & 0xFF;
    const u32 rounded =
        size < least_normal ? tiny : minimum(normal, Highest + 1 == nan ? Highest : Highest + 1);
    return static_cast<u8>(is_nan(x) ? nan : rounded | (bit_cast<u32>(x) >> 24 & 0x80));
  }
};
using E4m3 = Float8<3, -6, 0x7E>;
using E5m2 = Float8<2, -14, 0x7B>;

INLINE float widen(f8e4m3 x) { return E4m3::widen(x.bits); }
INLINE float widen(f8e5m2 x) { return E5m2::widen(x.bits); }

/// For the types that no target has an instruction for.
template <class T, class Wide>
INLINE T narrow_in_software(Wide x) {
  if constexpr (is_same<T, f8e4m3>) {
    return {E4m3::narrow(x)};
  } else if constexpr (is_same<T, f8e5m2>) {
    return {E5m2::narrow(x)};
  } else {
    return static_cast<T>(x);
  }
}

/// Cuts the fraction off, and saturates. NaN is 0.
INLINE u32 to_unsigned(float x) {
  const u32 inside = static_cast<u32>(x > 0 && x < 0x1p32F ? x : 0);
  return x >= 0x1p32F ? 0xFFFFFFFF : inside;
}

// In these two a count outside 0 to 31 shifts all bits out.
template <class T>
INLINE T shift_left(T a, T count) {
  return static_cast<u32>(count) < 32 ? static_cast<T>(static_cast<u32>(a) << count) : 0;
}
template <class T>
INLINE T shift_right(T a, T count) {
  return static_cast<u32>(count) < 32 ? a >> count : a >> 31 >> 1;
}

/// The item at `place`. It compares and picks, so that it needs no memory and vectorises.
template <class T, class... Rest>
INLINE T lookup(int place, T first, Rest... rest) {
  int number = 0;
  ((first = place == ++number ? rest : first), ...);
  return first;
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
