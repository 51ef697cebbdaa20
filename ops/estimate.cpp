#include "ops/estimate.h"

#include <algorithm>

#include "core/text.h"
#include "ops/operands.h"

namespace kprof {
namespace {

NoCost too_large() { return {WhyNoCost::unexpected_arguments, "its FLOPs or bytes do not fit in 64 bits"}; }

/// The shape of a sparse tensor does not tell how much it holds. A cost file's author may know.
bool takes_sparse_tensor(const OpSpec& spec, const OpCall& call) {
  const std::vector<Argument>& items = call.arguments->items;
  return std::ranges::find(items, "strided", &Argument::keyword) != items.end() &&
         !contains(call.name, "mkldnn") && &spec == find_op(call.name);
}

}  // namespace

Estimate estimate(const OpSpec* spec, const OpCall& call, const Surroundings& surroundings) try {
  if (!spec || !spec->model) return NoCost{WhyNoCost::no_model, "no cost model for this op"};
  if (!call.arguments) return NoCost{WhyNoCost::no_shapes, "shapes were not recorded"};
  if (takes_sparse_tensor(*spec, call))
    return NoCost{WhyNoCost::missing_argument,
                  "a tensor is sparse or opaque, so its shape does not give its size"};
  Operands operands(*spec, call, surroundings);
  Cost cost = spec->model(operands);
  operands.qualify(cost);
  return cost;
} catch (const CannotModel& error) {
  return NoCost{error.why, error.what()};
} catch (const std::overflow_error&) {
  return too_large();
}

Estimate estimate_backward(const Cost& forward, Family family, int gradients) try {
  if (!forward.backward) return NoCost{WhyNoCost::no_model, "no cost model for this op's backward pass"};
  Cost cost{.work = *forward.backward, .problem = forward.problem, .dtype = forward.dtype};
  if (auto* conv = std::get_if<Conv>(&cost.problem))
    conv->pass = gradients > 1 ? Conv::Pass::both_gradients : Conv::Pass::unknown_gradient;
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
