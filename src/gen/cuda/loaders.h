#pragma once

#include <optional>

#include "gen/kernel.h"

namespace kprof::gen {

/// How an operand gets to shared memory, from the slowest way that takes anything to the fastest.
enum class Loader : std::uint8_t { threads, cp_async, tma };

struct Loading {
  Loader loader = Loader::threads;
  bool is_depth_major = true;
  TensorMap map;  ///< For TMA. Its box is still to be set.
};

Loading loading_of(const Operand& operand, Loop loop);

/// Whether tensor cores take this contraction's types.
bool suits_tensor_cores(const Nest& nest);

}  // namespace kprof::gen
