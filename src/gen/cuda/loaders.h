#pragma once

#include "gen/cuda/hardware.h"

// How the operands of a contraction get to shared memory.

namespace kprof::gen::cuda {

/// From the slowest way, which takes anything, to the fastest.
enum class Loader : std::uint8_t { threads, cp_async, tma };

struct Loading {
  Loader loader = Loader::threads;
  bool is_depth_major = true;
  bool gains_by_repacking = false;
  TensorMap map;  ///< For TMA. Its box is still to be set.
};

/// For a loop that has the loaders up to `fastest`. One that has only threads can turn any operand.
Loading loading_of(const Lowered& lowered, const Operand& operand, Loader fastest);

/// Repacks the operands that gain by it. Returns the nests that must run first.
std::vector<Nest> repack_slow_operands(Lowered& lowered, Nest& nest, Loader fastest);

/// Whether it is the same in every run, so that a copy of it is made only once.
bool reads_only_constants(const Lowered& lowered, const Expr& value);

}  // namespace kprof::gen::cuda
