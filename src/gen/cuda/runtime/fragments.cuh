#pragma once

#include "gen/cuda/runtime/tensor_tiles.cuh"

// ---- From shared memory to the registers of mma.sync ----

/// 16 rows and the `quarter`th 32 bytes of depth, as four matrices in the order in which mma takes its
/// registers: A's go down the rows first, and B's along the depth.
template <class X, bool IsA>
INLINE void load_fragment(u32 (&fragment)[4], u32 step, int row, int quarter) {
  const int lane = thread_index() % 32;
  const int lower = IsA ? lane / 8 % 2 : lane / 16;
  const int deeper = IsA ? lane / 16 : lane / 8 % 2;
  // The swizzle repeats every 8 lines. Keeping those apart leaves the compiler few addresses to hold.
  if constexpr (X::is_depth_major) {
    const u32 own = 8 * lower * line_bytes + swizzled(lane % 8, 2 * quarter + deeper);
    ldmatrix<false>(fragment, step + row * line_bytes + opaque(own));
  } else {
    const u32 own = 8 * deeper * line_bytes + swizzled(lane % 8, row % 64 / 8 + lower);
    ldmatrix<true>(fragment, step + (row / 64 * 64 + 16 * quarter) * line_bytes + opaque(own));
  }
  if constexpr (is_same<typename X::Element, float>) {
    UNROLL for (u32& word : fragment)
      word = rounded_to_tf32(word);
  }
}
