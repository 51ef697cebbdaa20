#pragma once

#include "gen/ir/linear.h"
#include "gen/kernel.h"

namespace kprof::gen {

/// What differs between targets.
struct Backend {
  /// Never empty, and one of them has no split.
  Candidates (*schedules)(const Lowered& lowered, const Nest& nest, const Target& target);
  /// Adapts `nest` to its schedule, and returns the nests that must run before it.
  std::vector<Nest> (*prepare)(Lowered& lowered, Nest& nest, const Schedule& schedule);
  /// Fills in the text and the launches. Each nest has a schedule.
  void (*emit)(Kernel& kernel, const std::vector<Schedule>& schedules);
};

/// For the cost models.
constexpr double real(std::int64_t number) { return static_cast<double>(number); }

/// How much of the depth each part of a split takes: whole steps.
inline std::int64_t part_depth(const Nest& nest, const Schedule& schedule) {
  return round_up(ceil_divide(extent_of(nest.depth), std::max(schedule.split, 1)), schedule.tile_k);
}

/// Whether the split leaves no part empty.
inline bool is_even_split(const Nest& nest, const Schedule& schedule) {
  return ceil_divide(extent_of(nest.depth), part_depth(nest, schedule)) == std::max(schedule.split, 1);
}

}  // namespace kprof::gen
