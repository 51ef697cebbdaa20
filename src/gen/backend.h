#pragma once

#include "gen/ir/linear.h"
#include "gen/kernel.h"

namespace kprof::gen {

// A backend has two functions. One lists a nest's schedules: at least one, and one without a split. The other
// fills in a kernel's text and launches, given a schedule for each nest. Here is what the backends share.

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
