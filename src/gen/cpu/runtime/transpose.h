#pragma once

#include "gen/cpu/runtime/vectors.h"

// ---- Transposition in registers ----

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Vector<char, 16>{__VA_ARGS__})
#endif

/// Where a byte of two interleaved 16-byte vectors comes from.
constexpr char interleaved(int size, int half, int byte) {
  return static_cast<char>(byte / size % 2 * 16 + half * 8 + byte / (2 * size) * size + byte % size);
}

template <int Size, int Half, int... Bytes>
INLINE Vector<char, 16> interleave(Vector<char, 16> a, Vector<char, 16> b) {
  if constexpr (sizeof...(Bytes) < 16) {
    return interleave<Size, Half, Bytes..., sizeof...(Bytes)>(a, b);
  } else {
    return SHUFFLE(a, b, interleaved(Size, Half, Bytes)...);
  }
}

/// Writes the columns of `block` as rows, `stride` apart. A square of n by n takes log2(n) perfect shuffles.
template <class T, int Side>
INLINE void transpose(T* target, Index stride, const T (&block)[Side][Side]) {
  using Row = Vector<char, 16>;
  constexpr int n = 16 / sizeof(T);
  static_assert(Side % n == 0);
  for (int column = 0; column < Side; column += n) {
    for (int row = 0; row < Side; row += n) {
      Row rows[n];
      UNROLL for (int i = 0; i < n; ++i)
        rows[i] = *reinterpret_cast<const Row*>(&block[row + i][column]);
      UNROLL for (int round = 1; round < n; round *= 2) {
        Row mixed[n];
        UNROLL for (int i = 0; i < n / 2; ++i) {
          mixed[2 * i] = interleave<sizeof(T), 0>(rows[i], rows[i + n / 2]);
          mixed[2 * i + 1] = interleave<sizeof(T), 1>(rows[i], rows[i + n / 2]);
        }
        UNROLL for (int i = 0; i < n; ++i)
          rows[i] = mixed[i];
      }
      UNROLL for (int i = 0; i < n; ++i)
        *reinterpret_cast<Row*>(target + (column + i) * stride + row) = rows[i];
    }
  }
}
