#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/analysis.h"
#include "analysis/memory/memory_use.h"
#include "core/merge.h"

namespace kprof {

/// What a step would be like if a module kept only its input, and ran again in the backward pass.
struct Checkpoint {
  std::string module;  ///< With a `*` where it stands for repeated layers, each checkpointed by itself.
  Total calls = 0;
  Total peak = 0;
  Total recomputed_time = 0;  ///< Of the launches of those calls.
  Total step_time = 0;        ///< Of all launches.
  KPROF_FIELDS(module, calls, peak, recomputed_time, step_time)
};

/// The one that lowers the peak of some moments most, if any does. They are a step's.
std::optional<Checkpoint> best_checkpoint(const Analysis& analysis, const Blocks& blocks,
                                          std::span<const MemoryMoment> moments);

}  // namespace kprof
