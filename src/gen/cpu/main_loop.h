#pragma once

#include <set>

#include "gen/backend.h"
#include "gen/emit/code.h"

// Each file of loops/ owns one loop of the runtime: which schedules it has, what they cost, and what it needs
// of a nest's struct. The model only ranks schedules, so its figures are those of an ordinary server core.

namespace kprof::gen::cpu {

struct Emitted {
  std::string_view function;  ///< The runtime's, without its "run_".
  bool prepares = false;      ///< Whether its "prepare_" must run too.
};

struct MainLoop {
  std::string_view runtime;
  /// None for a nest that the loop does not take.
  Candidates (*schedules)(const Lowered&, const Nest&, const Target&);
  /// Makes the nest read copies of its operands, and returns the nests that make those. It can be null.
  std::vector<Nest> (*copy_operands)(Lowered&, Nest&, const Target&);
  /// Writes the members of the nest's struct, besides `threads`, `tile_m` and `tile_n`.
  Emitted (*emit)(Lowered&, Code&, const Nest&, const Schedule&, const Target&);
};

extern const MainLoop streaming, contraction, decode, rows, attention;

inline constexpr int word_bytes = 4;
inline constexpr int line_bytes = 64;
inline constexpr double cycles_per_ns = 3;
inline constexpr double l2_bytes = 512 << 10;
inline constexpr double memory_bytes_per_cycle = 4;

inline int lanes_of(const Target& target) { return target.vector_bytes() / word_bytes; }

int threads_for(const Nest& nest, const Target& target);

/// The time of the busiest thread, over a fair share.
double imbalance(std::int64_t tasks, const Target& target);

/// Sizes near `wishes` that are multiples of `unit`, and cut `extent` evenly.
std::set<int> even_tiles(std::int64_t extent, int unit, std::initializer_list<int> wishes);

/// The loads of a nest's `value` that take a tile of a tensor for a tile of results.
Exprs tiles_read_by(const Nest& nest);

/// `scratch(t)` and `scratch_bytes`: memory for each thread, with room to align a few arrays in it.
void emit_scratch(Lowered& lowered, Code& code, std::int64_t bytes, int threads);

}  // namespace kprof::gen::cpu
