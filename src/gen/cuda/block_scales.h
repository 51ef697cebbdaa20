#pragma once

#include <optional>

#include "gen/lower/nest.h"

// Products of fp8, whose operands may each be multiplied by scales that stay the same for a step of the
// depth.

namespace kprof::gen::cuda {

struct ScaledOperand {
  Operand codes;  ///< Of fp8.
  Operand scale;  ///< It can be 1.
};

struct BlockScales {
  ScaledOperand a, b;
  int columns = 0;  ///< So many neighbouring columns share their scale: a power of two from 8 to 256.
};

std::optional<BlockScales> block_scales_of(const Lowered& lowered, const Nest& nest);

/// The operand that is `scale` times these codes, which may have other axes of the same order.
Operand scaled_by(Operand codes, const Operand& scale);

}  // namespace kprof::gen::cuda
