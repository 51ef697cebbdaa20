#pragma once

#include "gen/cuda/runtime/tiles.cuh"

// ---- What the tensor-core loops share ----
// One step of an operand lies in shared memory as `tile_rows` lines of 128 bytes. If it is depth-major, a
// line is one row. Otherwise a line is one k of 64 rows, and each 64 rows form a panel of 64 lines.

enum class Loader { threads, cp_async, tma, im2col };

constexpr int line_bytes = 128;
[[maybe_unused]] constexpr int line_halves = 64;  ///< Elements of 16 bits.

/// Where a 16-byte chunk of a line lies. The swizzle puts that chunk of any 8 neighbouring lines in other
/// banks.
INLINE u32 swizzled(int line, int chunk) { return line * line_bytes + ((chunk ^ (line & 7)) << 4); }

/// Tensor cores ignore the last 13 bits of a tf32. After this, that rounds it to the nearest, ties to even.
INLINE u32 rounded_to_tf32(u32 bits) {
  return (bits & 0x7F800000) == 0x7F800000 ? bits : bits + 0xFFF + (bits >> 13 & 1);
}

/// This thread's share, as one of `Threads`, in copying one line's depth of operand X.
template <class X, int Threads, bool RoundsTf32 = false>
INLINE void copy_step(const Tensors& t, u32 target, int thread, Index batch, Index top, Index front) {
  using Element = typename X::Element;
  constexpr int items = 16 / sizeof(Element);
  constexpr int lines_per_turn = Threads / 8;
  const int chunk = thread % 8;
  static_assert(64 % lines_per_turn == 0, "turns fit a panel");
  const u32 first_place = target + swizzled(thread / 8, chunk);
  const auto copy_line = [&](int first) {
    const bool shares_swizzle = lines_per_turn % 8 == 0;
    const u32 place =
        shares_swizzle ? first_place + first * line_bytes : target + swizzled(first + thread / 8, chunk);
    const Index row = top + (X::is_depth_major ? first + thread / 8 : first / 64 * 64 + chunk * items);
    const Index k = front + (X::is_depth_major ? chunk * items : first % 64 + thread / 8);
    if constexpr (X::loader == Loader::cp_async) {
      const bool is_inside = is_in_operand<X>(t, row, k) && X::inside(t, batch, row, k);
      // Outside, any address will do, and not choosing one saves half of the instructions. But working out an
      // indirect one would read beyond its indices.
      cp_async(place, X::is_indirect && !is_inside ? X::start(t) : X::address(t, batch, row, k), is_inside);
    } else {
      Element values[items];
      read_run<X>(values, t, batch, row, k);
      auto bits = bit_cast<Chunk<16>>(values);
      if constexpr (RoundsTf32 && is_same<Element, float>) {
        UNROLL for (u32& word : bits.words)
          word = rounded_to_tf32(word);
      }
      store_shared(place, bits);
    }
  };
  // Unrolled, the addresses of single elements would take more registers than there are.
  if constexpr (X::loader == Loader::cp_async) {
    UNROLL for (int first = 0; first < X::tile_rows; first += lines_per_turn) {
      if (X::tile_rows % lines_per_turn == 0 || first + thread / 8 < X::tile_rows) copy_line(first);
    }
  } else {
    ROLLED for (int first = 0; first + thread / 8 < X::tile_rows; first += lines_per_turn)
      copy_line(first);
  }
}

/// In a warp's 16 rows of `sums`, each 4 lanes share two rows, and hold 2 of each 8 columns. They trade
/// those, so that each lane has runs of 8 neighbours. `take(half, column, run)` gets each, of row 8 half +
/// lane / 4.
template <class Sum, int Blocks, class Take>
INLINE void for_each_run(const Sum (&sums)[Blocks][4], Take take) {
  const int lane = thread_index() % 32;
  // Both rows finish the same columns in turn, so that a bias need not stay in registers.
  UNROLL for (int block = 0; block < Blocks; block += 4) {
    UNROLL for (int half = 0; half < 2; ++half) {
      Sum run[8];
      UNROLL for (int i = 0; i < 8; ++i)
        run[i] = sums[block + i / 2][2 * half + i % 2];
      UNROLL for (int bit = 1; bit <= 2; bit *= 2) {
        UNROLL for (int i = 0; i < 8; ++i) {
          if ((i & 2 * bit) != 0) continue;
          const bool is_upper = (lane & bit) != 0;
          const Sum received = shuffle_xor(is_upper ? run[i] : run[i + 2 * bit], bit);
          run[i] = is_upper ? received : run[i];
          run[i + 2 * bit] = is_upper ? run[i + 2 * bit] : received;
        }
      }
      take(half, 8 * (block + lane % 4), run);
    }
  }
}

template <class P, int Blocks>
INLINE void finish_rows(const Tensors& t, const Tile& tile, int row, int column,
                        const typename P::Sum (&sums)[Blocks][4]) {
  for_each_run(sums, [&](int half, int left, const typename P::Sum(&run)[8]) {
    finish_run<P>(t, tile, row + 8 * half + thread_index() % 32 / 4, column + left, run);
  });
}
