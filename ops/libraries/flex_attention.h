#pragma once

#include "ops/operands.h"

// FlexAttention, as the Triton templates that Inductor compiles it to.

namespace kprof {

/// Are these the buffers of such a template? Each has a block mask, if only one that keeps everything.
bool has_block_mask(const TensorList& buffers);

/// The cost of the forward, backward or decoding template with these buffers.
Cost flex_attention(Operands& op, const TensorList& buffers);

}  // namespace kprof
