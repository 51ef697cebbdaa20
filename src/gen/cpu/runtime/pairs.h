#pragma once

#include "gen/cpu/runtime/vectors.h"
#include "gen/runtime/nests.h"

// ---- Two multiply-adds in each lane ----
// A contraction of bf16 or i8 becomes one of half the depth. Its elements are words of the sums' type, whose
// halves hold two neighbours in depth.

INLINE float pair_of(float first, float second) {
  return from_bits(bit_cast<u32>(first) >> 16 | (bit_cast<u32>(second) & 0xFFFF0000));
}
INLINE int pair_of(int first, int second) {
  return static_cast<int>((static_cast<u32>(first) & 0xFFFF) | static_cast<u32>(second) << 16);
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

INLINE Vector<int> multiply_add_pairs(Vector<int> sum, Vector<int> a, Vector<int> b) {
#ifdef __AVX512VNNI__
  asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__AVX2__)
  Vector<int> products;
  asm volatile("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
  return sum;
#else
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

template <class P, class X>
struct PairedOperand : X {
  static INLINE void read(typename P::Sum (&words)[lanes], const Tensors& t, Index batch, Index row, Index k,
                          int count) {
    typename P::Sum halves[2][lanes] = {};
    UNROLL for (int i = 0; i < 2; ++i) {
      const Index first = 2 * k + (X::is_depth_major ? i * lanes : i);
      if (first < P::depth)
        X::read(halves[i], t, batch, row, first,
                X::is_depth_major ? count_at<P::depth, lanes>(first) : count);
    }
    const auto* all = reinterpret_cast<const typename P::Sum*>(halves);
    VECTOR for (int lane = 0; lane < lanes; ++lane) {
      const int first = X::is_depth_major ? 2 * lane : lane;
      words[lane] = pair_of(all[first], all[first + (X::is_depth_major ? 1 : lanes)]);
    }
  }
};

template <class P>
struct Paired : P {
  static constexpr Index depth = ceil_divide(P::depth, 2);
  using A = PairedOperand<P, typename P::A>;
  using B = PairedOperand<P, typename P::B>;
};
