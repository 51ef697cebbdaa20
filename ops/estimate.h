#pragma once

#include <variant>
#include <vector>

#include "core/op_call.h"
#include "ops/cost.h"

namespace kprof {

/// What a model may fall back on where a call's own arguments lack something.
struct Surroundings {
  std::vector<OpCall> enclosing;  ///< Ops of the same family around the call, innermost first.
  OpCall next;                    ///< The op that ran after those, which often takes the call's result.
  Dtype kernel_dtype = Dtype::unknown;
};

using Estimate = std::variant<Cost, NoCost>;

/// Never throws for what a trace holds: strange arguments and figures beyond 64 bits give NoCost.
Estimate estimate(const OpCall& call, const Surroundings& surroundings = {});

}  // namespace kprof
