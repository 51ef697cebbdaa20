#pragma once

#include "gen/kernel.h"
#include "tests/benchmarks/counts/sass.h"

namespace kprof::gen {

/// What a kernel asks of a GPU, found without one. None of it is a speed.
struct KernelCounts {
  int launches = 0;
  int spilled_bytes = 0;
  std::int64_t workspace_bytes = 0;

  // Of the launch that does the most work.
  double waves = 0;
  IssueSlots slots;

  // What the cost model takes a wgmma kernel to have. 0 for other loops.
  double l2_bytes = 0;
  double modelled_tile_slots = 0;

  explicit KernelCounts(const Kernel& kernel);

  /// By their names in the record.
  std::vector<std::pair<std::string_view, std::int64_t>> figures() const;
};

}  // namespace kprof::gen
