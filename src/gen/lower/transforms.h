#pragma once

#include "gen/lower/nest.h"

// Schedules that need a second kernel. Each changes `nest`, and returns the nest that must run beside it.

namespace kprof::gen {

/// Makes `nest` store partial results, each over `part_depth` of its depth. The result runs after it,
/// combines them in a fixed order and applies the epilogue.
Nest split_reduction(Lowered& lowered, Nest& nest, std::int64_t part_depth);

/// The same for an attention, whose loop shares the keys out among the parts.
bool can_split_attention(const Nest& nest, std::int64_t parts);
Nest split_attention(Lowered& lowered, Nest& nest, std::int64_t parts);

/// Makes `operand` read a depth-major copy, whose rows are padded with zeros to a multiple of `alignment`
/// elements. The result runs before, and makes that copy.
Nest repack(Lowered& lowered, Operand& operand, const std::string& name, std::int64_t alignment);

}  // namespace kprof::gen
