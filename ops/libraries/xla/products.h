#pragma once

#include "ops/libraries/xla/program.h"

namespace kprof::xla {

bool is_dot(std::string_view op);
bool is_convolution(std::string_view op);

/// These give the FLOPs and the problem, but no bytes.
Cost cost_of_dot(const Node& dot);
Cost cost_of_convolution(const Node& convolution, const Operands& op);

/// The elements of its first operand that some tap lands on.
Count elements_convolved(const Node& convolution);

/// Of cuDNN's fused attention, with its bytes.
Cost cost_of_attention(const Node& call, Operands& op);

}  // namespace kprof::xla
