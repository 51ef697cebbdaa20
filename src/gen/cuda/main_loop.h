#pragma once

#include <set>

#include "gen/cuda/hardware.h"
#include "gen/emit/code.h"

namespace kprof::gen::cuda {

/// A kernel's source while it is being written.
struct Source {
  Lowered& lowered;
  Code prelude;                        ///< Wrappers of instructions.
  std::set<std::string> instructions;  ///< Those of them that are generated.
  Code runtime;
  Code nests;
};

/// The runtime's function that takes a nest's struct, and the tensor maps that it takes after the tensors.
struct Call {
  std::string function;
  std::vector<TensorMap> maps;
  bool is_greedy = false;  ///< It needs registers more than it needs other blocks beside it.
};

/// One way to run a nest. Each has a file in loops/, and its device code in runtime/.
struct MainLoop {
  /// The legal schedules, with their costs. There are none for a nest or a target that it does not suit.
  Candidates (*schedules)(const Lowered&, const Nest&, const Target&);

  /// What `pack` does. Returns the nests that must run first.
  std::vector<Nest> (*repack)(Lowered&, Nest&);

  /// The blocks, threads and shared memory that it needs.
  LaunchConfig (*launch)(const Lowered&, const Nest&, const Schedule&);

  /// Writes the members of the nest's struct.
  Call (*emit)(Source&, const Nest&, const Schedule&);
};

extern const MainLoop streaming_loop, rows_loop, fma_loop, mma_loop, wgmma_loop, decode_fma_loop,
    decode_mma_loop, attention_fma_loop, attention_mma_loop;

const MainLoop& main_loop_of(Loop loop);

/// The tiles of a result, in all its batches and parts.
inline std::int64_t tile_count(const Nest& nest, const Schedule& s) {
  return std::max(s.split, 1) * extent_of(nest.batch) * ceil_divide(extent_of(nest.rows), s.tile_m) *
         ceil_divide(extent_of(nest.columns), s.tile_n);
}

}  // namespace kprof::gen::cuda
