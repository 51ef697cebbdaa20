#pragma once

#include "gen/cpu/runtime/registers.h"
#include "gen/runtime/nests.h"

// ---- Several multiply-adds in each lane ----
// A contraction of bf16 or bytes becomes one of less depth. Its elements are words of the sums' type, which
// hold two or four neighbours in depth.

/// VNNI multiplies signed bytes by unsigned ones. So B's are raised by this, and the sums lose the excess.
constexpr int byte_offset = 128;

/// Puts `value` into the `place`th of a word's `Count` fields.
template <int Count>
INLINE u32 field(float value, int place) {
  return bit_cast<u32>(value) >> 16 << 16 * place;
}
template <int Count>
INLINE u32 field(int value, int place) {
  return static_cast<u32>(value) << (32 - 32 / Count) >> (32 - 32 / Count * (place + 1));
}

template <class Sum>
INLINE Sum excess_of(const Sum* words, Index count) {
  int total = 0;
  for (Index i = 0; i < 4 * count; ++i) total += reinterpret_cast<const i8*>(words)[i];
  return static_cast<Sum>(byte_offset * total);
}

INLINE Vector<float> multiply_add_pairs(Vector<float> sum, Vector<float> a, Vector<float> b) {
#ifdef __AVX512BF16__
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  const auto half = [](Vector<float> words, int shift) {
    return reinterpret_cast<Vector<float>>(reinterpret_cast<Vector<u32>>(words) >> shift << 16);
  };
  return sum + half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16);
#endif
}

// With AVX2's registers, VNNI has another encoding than with AVX-512's.
#ifdef __AVX512VNNI__
#define VNNI(instruction) asm volatile(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(__AVXVNNI__)
#define VNNI(instruction) asm volatile("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif

INLINE Vector<int> multiply_add_pairs(Vector<int> sum, Vector<int> a, Vector<int> b) {
#ifdef VNNI
  VNNI("vpdpwssd");
  return sum;
#elif defined(__AVX2__)
  Vector<int> products;
  asm volatile("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
  return sum;
#else
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

/// The bytes of `a` are unsigned.
INLINE Vector<int> multiply_add_bytes(Vector<int> sum, Vector<int> a, Vector<int> b) {
#ifdef VNNI
  VNNI("vpdpbusd");
#else
  repeat<4>([&](int i) { sum += (a >> 8 * i & 0xFF) * (b << (24 - 8 * i) >> 24); });
#endif
  return sum;
}

template <int Count, class V>
INLINE V multiply_add_words(V sum, V of_b, V of_a) {
  if constexpr (Count == 4) {
    return multiply_add_bytes(sum, of_b, of_a);
  } else if constexpr (Count == 2) {
    return multiply_add_pairs(sum, of_b, of_a);
  } else {
    return multiply_add(sum, of_b, of_a);
  }
}

template <class P, class X, int Offset>
struct OperandInWords : X {
  using Sum = typename P::Sum;
  static constexpr int fields = P::depth_per_word;

  static INLINE void read(Sum (&words)[lanes], const Tensors& t, Index batch, Index row, Index k, int count) {
    if constexpr (fields == 1) {
      X::read(words, t, batch, row, k, count);
    } else {
      Sum runs[fields][lanes] = {};
      UNROLL for (int i = 0; i < fields; ++i) {
        const Index first = fields * k + (X::is_depth_major ? i * lanes : i);
        if (first < P::depth)
          X::read(runs[i], t, batch, row, first,
                  X::is_depth_major ? count_at<P::depth, lanes>(first) : count);
      }
      const auto* all = reinterpret_cast<const Sum*>(runs);
      VECTOR for (int lane = 0; lane < lanes; ++lane) {
        u32 word = 0;
        UNROLL for (int i = 0; i < fields; ++i) {
          const Sum value = all[X::is_depth_major ? fields * lane + i : i * lanes + lane];
          word |= field<fields>(Offset == 0 ? value : value + Offset, i);
        }
        words[lane] = bit_cast<Sum>(word);
      }
    }
  }
};

template <class P>
struct InWords : P {
  static constexpr Index depth = ceil_divide(P::depth, P::depth_per_word);
  using A = OperandInWords<P, typename P::A, 0>;
  using B = OperandInWords<P, typename P::B, P::depth_per_word == 4 ? byte_offset : 0>;
};
