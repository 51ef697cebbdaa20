#pragma once

#include "gen/cpu/runtime/vectors.h"

// ---- Transposition in registers ----
// Shuffles are quick only within 16 bytes. So a wider vector works on two squares at once, one in each half.

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a){__VA_ARGS__})
#endif

constexpr int turned_bytes = minimum(vector_bytes, 32);
using TurnedRow = Vector<char, turned_bytes>;

/// Where a byte of two interleaved vectors comes from.
constexpr char interleaved(int size, int half, int byte) {
  const int within = byte % 16;
  return static_cast<char>(within / size % 2 * turned_bytes + byte - within + half * 8 +
                           within / (2 * size) * size + within % size);
}

template <int Size, int Half, int... Bytes>
INLINE TurnedRow interleave(TurnedRow a, TurnedRow b) {
  if constexpr (sizeof...(Bytes) < turned_bytes) {
    return interleave<Size, Half, Bytes..., sizeof...(Bytes)>(a, b);
  } else {
    return SHUFFLE(a, b, interleaved(Size, Half, Bytes)...);
  }
}

/// 16 bytes from `start`, and if there is room as many from `distance` elements further on.
template <class T>
INLINE TurnedRow load_halves(const T* start, Index distance) {
  using Half = Vector<char, 16>;
  TurnedRow row;
#ifdef __AVX2__
  if constexpr (turned_bytes == 32) {
    asm("vmovdqu %1, %x0\n vinserti128 $1, %2, %0, %0"
        : "=&x"(row)
        : "m"(*reinterpret_cast<const Half*>(start)), "m"(*reinterpret_cast<const Half*>(start + distance)));
    return row;
  }
#endif
  for (int i = 0; i < turned_bytes / 16; ++i)
    reinterpret_cast<Half*>(&row)[i] = *reinterpret_cast<const Half*>(start + i * distance);
  return row;
}

/// Writes the columns of `block` as rows, `stride` apart. A square of n by n takes log2(n) perfect shuffles.
template <class T, int Side>
INLINE void transpose(T* target, Index stride, const T (&block)[Side][Side]) {
  constexpr int n = 16 / sizeof(T);
  constexpr int rows_at_once = turned_bytes / sizeof(T);
  static_assert(Side % rows_at_once == 0);
  for (int column = 0; column < Side; column += n) {
    for (int row = 0; row < Side; row += rows_at_once) {
      TurnedRow rows[n];
      UNROLL for (int i = 0; i < n; ++i)
        rows[i] = load_halves(&block[0][0] + (row + i) * Side + column, Index{n} * Side);
      UNROLL for (int round = 1; round < n; round *= 2) {
        TurnedRow mixed[n];
        UNROLL for (int i = 0; i < n / 2; ++i) {
          mixed[2 * i] = interleave<sizeof(T), 0>(rows[i], rows[i + n / 2]);
          mixed[2 * i + 1] = interleave<sizeof(T), 1>(rows[i], rows[i + n / 2]);
        }
        UNROLL for (int i = 0; i < n; ++i)
          rows[i] = mixed[i];
      }
      UNROLL for (int i = 0; i < n; ++i)
        *reinterpret_cast<TurnedRow*>(target + (column + i) * stride + row) = rows[i];
    }
  }
}
