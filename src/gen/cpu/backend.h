#pragma once

#include "gen/backend.h"
#include "gen/ir/linear.h"

namespace kprof::gen {

Candidates cpu_schedules(const Lowered& lowered, const Nest& nest, const Target& target);
void emit_cpu(Kernel& kernel, const std::vector<Schedule>& schedules);

/// The compiler's options for a CPU target's source.
std::vector<std::string> cpu_flags(const Target& target);

/// The length of a nest's runs of results.
int cpu_run_width(const Lowered& lowered, const Nest& nest, const Target& target);

/// How much of A's depth lies side by side in memory, ready to be multiplied. 0 if A must be packed.
std::int64_t contiguous_depth(const Operand& a);

/// The value of `pack` at which each word holds two neighbours in depth. `tile_k` then counts words.
inline constexpr int pack_in_pairs = 2;
inline std::int64_t depth_in_words(const Nest& nest, const Schedule& schedule) {
  return ceil_divide(extent_of(nest.depth), schedule.pack == pack_in_pairs ? 2 : 1);
}

/// Whether B depends on constant inputs alone, so that it can be packed ahead of all runs.
bool is_preparable(const Lowered& lowered, const Operand& b);

}  // namespace kprof::gen
