#include "analysis/nested_work.h"

#include <map>

namespace kprof {
namespace {

/// Zeroing a result is a part of its own, even in an op that only moves data.
bool is_same_work(const OpSpec& outer, const OpSpec& inner) {
  if (is_matrix_work(outer.family)) return is_matrix_work(inner.family);
  return outer.family == inner.family && (inner.op_class != "fill" || outer.op_class == "fill");
}

Cost nothing_but_params(const Call& call, bool has_work_inside) {
  Cost cost{.caveat = has_work_inside ? "counted on the ops inside it" : ""};
  if (const Cost* own = call.cost()) {
    cost.params = own->params;
    cost.dtype = own->dtype;
    cost.output = own->output;
  }
  return cost;
}

}  // namespace

void count_nested_work_once(Analysis& analysis, const OpTree& ops) {
  const bool on_host = analysis.is_host_only();
  const auto is_wrapper = [&](Index op) {
    return on_host && ops.spec_of(op) && ops.spec_of(op)->kind == OpSpec::Kind::composite;
  };

  std::vector<bool> delegates(analysis.trace.spans.size());
  for (const Call& call : analysis.calls) {
    const OpSpec* inner = ops.spec_of(call.op);
    if (!inner || !call.cost() || is_wrapper(call.op) || !(on_host || is_matrix_work(inner->family)))
      continue;
    for (Index op = ops.parent(call.op); op != absent; op = ops.parent(op)) {
      if (is_wrapper(op) || (ops.spec_of(op) && is_same_work(*ops.spec_of(op), *inner))) delegates[op] = true;
    }
  }

  std::map<std::pair<const Estimate*, bool>, const Estimate*> emptied;
  for (Call& call : analysis.calls) {
    if (call.op == absent || !(delegates[call.op] || is_wrapper(call.op))) continue;
    const Estimate*& empty = emptied[{call.estimate, delegates[call.op]}];
    if (!empty) empty = analysis.keep(nothing_but_params(call, delegates[call.op]));
    call.estimate = empty;
  }
}

}  // namespace kprof
