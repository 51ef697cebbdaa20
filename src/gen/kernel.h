#pragma once

#include <array>
#include <string>
#include <vector>

#include "gen/ir/program.h"
#include "gen/lower/nest.h"
#include "gen/schedule.h"
#include "gen/target.h"

namespace kprof::gen {

/// What TMA needs to copy boxes of a buffer, with the 128-byte swizzle. The first axis is contiguous.
struct TensorMap {
  int buffer = 0;
  std::int64_t byte_offset = 0;
  int element_bytes = 0;
  std::array<std::int64_t, 3> extents{};
  std::array<std::int64_t, 2> byte_strides{};
  std::array<int, 2> box{};
};

/// How a CUDA kernel is launched. It takes every buffer, the rows if they vary, and then its maps.
struct LaunchConfig {
  std::string kernel;
  std::int64_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
  bool is_persistent = false;  ///< It needs no more blocks than the GPU has multiprocessors.
  std::vector<TensorMap> maps;
  bool prepares = false;  ///< It packs constant inputs, so once is enough for any number of runs.
};

/// Generated code, and all that is needed to run it.
struct Kernel {
  Program program;
  Target target;
  Schedule schedule;
  Lowered lowered;
  std::vector<LaunchConfig> launches;

  std::string heading;  ///< A comment that tells what this is, and how to build it.
  std::string prelude;  ///< On a GPU, the wrappers of instructions, which the emulator replaces.
  std::string body;
  std::string launcher;  ///< For a user's own program.

  std::string source() const { return heading + prelude + body + launcher; }
  std::string entry_point() const { return "kprof_" + program.name; }

  /// Scratch buffers lie in one workspace. For the number of buffers, this gives its size.
  std::int64_t workspace_offset(std::size_t buffer) const;
  std::int64_t workspace_bytes() const { return workspace_offset(lowered.buffers.size()); }
  std::size_t argument_count() const;
};

/// Every legal schedule that suits the op's tiling hints, from the most promising.
Candidates list_schedules(const Program& program, const Target& target);

/// `schedule` is one of those listed.
Kernel generate(const Program& program, const Target& target, const Schedule& schedule);

}  // namespace kprof::gen
