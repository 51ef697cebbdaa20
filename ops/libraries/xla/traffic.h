#pragma once

#include <vector>

#include "ops/libraries/xla/program.h"

namespace kprof::xla {

struct Traffic {
  Count bytes;                ///< Each needed element of the operands once, and each written one once.
  std::vector<Count> needed;  ///< For each node, how many of its elements the result depends on.
};

Traffic traffic_of(const Program& program, Operands& op);

/// Each element of its result comes from the same place in each of its operands.
bool is_arithmetic(std::string_view op);

}  // namespace kprof::xla
