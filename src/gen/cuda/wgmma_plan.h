#pragma once

#include "gen/cuda/block_scales.h"
#include "gen/cuda/loaders.h"

// How a contraction's data moves under the wgmma loop, and where a schedule puts it in shared memory.

namespace kprof::gen::cuda {

inline constexpr int warpgroup_warps = 4;
inline constexpr int slab_rows = 64;  ///< Of one wgmma.

/// What no schedule changes, other than by `pack`.
struct Dataflow {
  Dataflow(const Lowered& lowered, const Nest& nest);

  std::optional<BlockScales> scales;  ///< For fp8.
  Operand a, b;                       ///< Without those.
  Loading a_loading, b_loading;
  std::optional<TensorMap> result;  ///< If TMA can store it.
  Expr addend;  ///< A read in the epilogue that TMA can bring in the result's boxes, or null.
  TensorMap addend_map;

  bool gathers() const { return !a_loading.is_by_tma() || !b_loading.is_by_tma(); }
};

struct BlockPlan {
  BlockPlan(const Dataflow& flow, const Nest& nest, const Schedule& s);

  int consumer_warps;
  int cluster_m = 1, cluster_n = 1;  ///< The tiles of a cluster, which shares its larger operand.
  std::int64_t cluster_tiles;        ///< How many such groups there are.
  int a_lines;           ///< Fewer than the tile's rows if there are no more. wgmma's other rows are dropped.
  int staged_boxes = 0;  ///< Of each warp. Without any, threads store the results themselves.
  bool stages_addend = false;
  int boxes_at, barriers_at, shared_bytes;

  int cluster() const { return cluster_m * cluster_n; }
  bool fits() const;
};

}  // namespace kprof::gen::cuda
