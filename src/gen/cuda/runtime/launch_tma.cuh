#pragma once

#include <cuda.h>

#include "gen/cuda/runtime/map_layout.h"

// ---- Describing an operand to TMA ----

static bool encode(TensorMap& map, const void* buffer, const MapLayout& layout) {
  // A new thread has no context until the runtime gives it one.
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess || cudaSetDevice(device) != cudaSuccess) return false;
  const auto call = [&](auto function, auto... shape) {
    return function(reinterpret_cast<CUtensorMap*>(&map), static_cast<CUtensorMapDataType>(layout.element),
                    layout.rank, (char*)buffer + layout.byte_offset, layout.extents, layout.byte_strides,
                    shape..., layout.steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                    CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  };
  if (layout.rank == 3) return call(cuTensorMapEncodeTiled, layout.box);
  return call(cuTensorMapEncodeIm2col, layout.lower, layout.upper, layout.box[0], layout.box[1]);
}
