#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "gen/ir/program.h"
#include "gen/lower/nest.h"
#include "gen/schedule.h"
#include "gen/target.h"
#include "gen/tensor_map.h"

namespace kprof::gen {

/// How a CUDA kernel is launched. It takes every buffer, the rows if they vary, and then its maps.
struct LaunchConfig {
  std::string kernel;
  std::int64_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
  /// It needs no more blocks than the GPU has multiprocessors, and may start while the kernel before it ends.
  bool is_persistent = false;
  std::vector<TensorMap> maps;
  bool prepares = false;    ///< It packs constant inputs, so once is enough for any number of runs.
  int cluster = 1;          ///< Blocks that run together. The kernel's code says so too.
  int least_registers = 0;  ///< Of a thread. With fewer, its warps would wait for ever to trade them.

  std::int64_t blocks_on(std::int64_t multiprocessors) const {
    return is_persistent ? std::min(blocks, multiprocessors / cluster * cluster) : blocks;
  }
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
