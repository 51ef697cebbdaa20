#include "ops/estimate.h"

#include "ops/operands.h"

namespace kprof {
namespace {

NoCost too_large() { return {Gap::unexpected_arguments, "its FLOPs or bytes do not fit in 64 bits"}; }

}  // namespace

Estimate estimate(const OpSpec* spec, const OpCall& call, const Surroundings& surroundings) try {
  if (!spec || !spec->model) return NoCost{Gap::no_model, "no cost model for this op"};
  if (!call.arguments) return NoCost{Gap::no_shapes, "shapes were not recorded"};
  Operands operands(*spec, call, surroundings);
  Cost cost = spec->model(operands);
  operands.qualify(cost);
  return cost;
} catch (const CannotModel& error) {
  return NoCost{error.gap(), error.what()};
} catch (const std::overflow_error&) {
  return too_large();
}

Estimate estimate_backward(const Cost& forward, Family family, int gradients) try {
  if (!forward.backward) return NoCost{Gap::no_model, "no cost model for this op's backward pass"};
  Cost cost{.work = *forward.backward, .params = forward.params, .dtype = forward.dtype};
  if (gradients > 1 && (family == Family::gemm || family == Family::conv)) {
    cost.weight_gradient = cost.work;
    cost.work = cost.work + cost.work;
  }
  cost.accuracy = Accuracy::assumed;
  cost.caveat = "from the forward op's arguments" + (forward.caveat.empty() ? "" : "; " + forward.caveat);
  return cost;
} catch (const std::overflow_error&) {
  return too_large();
}

}  // namespace kprof
