#pragma once

#include <string>
#include <string_view>

#include "core/op_call.h"

// The arguments of an op of XLA are a small program. Each list of tensors is the result of an instruction,
// whose opcode is its keyword. What follows, up to the next such list, are that instruction's attributes.
// `operands` counts instructions from 0, and the last instruction gives the op's result:
//
//     parameter=[f32[8,4]]  parameter=[f32[4,2]]
//     dot=[f32[8,2]]  operands=[0,1]  lhs_contracting_dimensions=[1]  rhs_contracting_dimensions=[0]
//     tanh=[f32[8,2]]  operands=[2]
//     direction="forward"
//
// Where the trace has no HLO, there is only the direction.

namespace kprof {

inline constexpr std::string_view hlo_op_prefix = "xla::";

/// "forward", "backward", "recompute", or empty.
inline std::string_view hlo_direction(const Arguments& arguments) {
  if (arguments.items.empty() || arguments.items.back().keyword != "direction") return {};
  const auto* direction = std::get_if<std::string>(&arguments.items.back().value);
  return direction ? *direction : std::string_view();
}

}  // namespace kprof
