#include "ops/estimate.h"

#include "ops/operands.h"

namespace kprof {

Estimate estimate(const OpCall& call, const Surroundings& surroundings) try {
  const OpSpec* spec = find_op(call.name);
  if (!spec || !spec->model) return NoCost{Gap::no_model, "no cost model for this op"};
  if (!call.arguments) return NoCost{Gap::no_shapes, "shapes were not recorded"};
  Operands operands(call, surroundings);
  Cost cost = spec->model(operands);
  operands.qualify(cost);
  return cost;
} catch (const CannotModel& error) {
  return NoCost{error.gap(), error.what()};
} catch (const std::overflow_error&) {
  return NoCost{Gap::unexpected_arguments, "its FLOPs or bytes do not fit in 64 bits"};
}

}  // namespace kprof
