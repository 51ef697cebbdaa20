#pragma once

#include "gen/cpu/runtime/registers.h"

// ---- Looking up what low-bit codes stand for ----

template <class P>
struct Levels {
  static constexpr int size = 16;

  float table[size] = {};
  u8 planes[4][2 * size] = {};  ///< Each byte of the levels by itself, twice over.

  INLINE explicit Levels(const Tensors& t) {
    if constexpr (P::has_levels) {
      for (int i = 0; i < size; ++i) table[i] = P::level(t, i % (1 << P::bits));
      for (int i = 0; i < 8 * size; ++i)
        planes[i % 4][i / 4] = static_cast<u8>(bit_cast<u32>(table[i / 4 % size]) >> 8 * (i % 4));
    }
  }

  /// By the four lowest bits of each lane.
  INLINE Vector<float> at(Vector<int> codes) const {
    Vector<float> levels;
#ifdef __AVX2__
    if constexpr (lanes >= 1 << P::bits) {
      asm("vpermps %2, %1, %0" : "=v"(levels) : "v"(codes), "v"(vector_at(table)));
      return levels;
    }
#endif
    for (int lane = 0; lane < lanes; ++lane) levels[lane] = table[codes[lane] & (size - 1)];
    return levels;
  }

  /// Where a vector cannot hold the table, it can still hold a plane. This takes a code from the low bits of
  /// each byte. Of each four words, `levels[i]` gets those of word i.
  INLINE void of_bytes(float (&levels)[4][lanes], Vector<int> words) const {
#ifdef __AVX2__
    const auto plane = [&](int i) {
      Vector<u8> bytes;
      asm("vpshufb %2, %1, %0" : "=v"(bytes) : "v"(vector_at(planes[i])), "v"(words & 0x0F0F0F0F));
      return bytes;
    };
    Vector<u8> pairs[2][2];
    repeat<2>([&](int i) {
      asm("vpunpcklbw %3, %2, %0\n vpunpckhbw %3, %2, %1"
          : "=&v"(pairs[0][i]), "=v"(pairs[1][i])
          : "v"(plane(2 * i)), "v"(plane(2 * i + 1)));
    });
    repeat<2>([&](int i) {
      asm("vpunpcklwd %3, %2, %0\n vpunpckhwd %3, %2, %1"
          : "=&v"(vector_at(levels[2 * i])), "=v"(vector_at(levels[2 * i + 1]))
          : "v"(pairs[i][0]), "v"(pairs[i][1]));
    });
#else
    for (int i = 0; i < 4 * lanes; ++i)
      levels[i % 4][i / 4] = table[words[i / 16 * 4 + i % 4] >> i / 4 % 4 * 8 & (size - 1)];
#endif
  }
};
