#pragma once

#include "gen/cuda/wgmma_plan.h"

namespace kprof::gen::cuda {

/// What a schedule asks of a GPU. These are counts, and no times.
struct WgmmaCounts {
  double waves = 0;    ///< Of tiles, over the multiprocessors.
  double steps = 0;    ///< Of the busiest block.
  double pieces = 0;   ///< The tiles, or parts of one, that it takes.
  double helpers = 0;  ///< Whose sums it adds, under stream-K.
  double busy_blocks = 0;
  double step_l2_bytes = 0;   ///< What a block asks of L2 in a step.
  double l2_bytes = 0;        ///< What all blocks ask of it.
  double memory_bytes = 0;    ///< What the whole kernel must move to and from memory.
  double epilogue_slots = 0;  ///< Instructions that a warp issues to finish a tile.
};

/// Ranks the schedules of one contraction.
class WgmmaCosts {
 public:
  /// `packing` are the nests that `pack` has added.
  WgmmaCosts(const Lowered& lowered, const Nest& nest, const Dataflow& flow, const std::vector<Nest>& packing,
             const Target& target);

  WgmmaCounts counts(const Schedule& s, const BlockPlan& plan) const;
  double nanoseconds(const Schedule& s, const BlockPlan& plan) const;

 private:
  double step_cycles(const Schedule& s, const BlockPlan& plan, const WgmmaCounts& counts) const;
  double epilogue_cycles(const Schedule& s, const BlockPlan& plan, const WgmmaCounts& counts) const;

  const Nest& nest_;
  const Dataflow& flow_;
  const Target& target_;
  double memory_bytes_ = 0;
  double slots_per_result_ = 0;
  double packing_cycles_ = 0;
};

}  // namespace kprof::gen::cuda
