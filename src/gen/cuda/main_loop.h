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

extern const MainLoop streaming_loop, fma_loop, mma_loop, wgmma_loop;

const MainLoop& main_loop_of(Loop loop);

}  // namespace kprof::gen::cuda
