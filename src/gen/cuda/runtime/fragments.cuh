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
  if constexpr (X::is_depth_major) {
    ldmatrix<false>(fragment, step + swizzled(row + 8 * lower + lane % 8, 2 * quarter + deeper));
  } else {
    const int line = row / 64 * 64 + 16 * quarter + 8 * deeper + lane % 8;
    ldmatrix<true>(fragment, step + swizzled(line, row % 64 / 8 + lower));
  }
}
