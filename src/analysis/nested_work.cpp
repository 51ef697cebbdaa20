#include "analysis/nested_work.h"

#include <map>

#include "core/text.h"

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
    cost.problem = own->problem;
    cost.output_shape = own->output_shape;
    cost.params = own->params;
    cost.dtype = own->dtype;
    cost.output = own->output;
  }
  return cost;
}

/// The spans that do no work in their own time. The backward of a user's autograd.Function may do any, as its
/// forward may.
std::vector<bool> find_wrappers(const Analysis& analysis, const OpTree& ops) {
  const auto is_composite = [&](Index op) {
    return ops.spec_of(op) && ops.spec_of(op)->kind == OpSpec::Kind::composite;
  };
  std::vector<bool> wrappers(analysis.trace.spans.size());
  for (const Call& call : analysis.calls) {
    std::string_view name = ops.name_of(call.op);
    const bool is_custom_backward = call.forward_op != absent && !is_composite(call.forward_op) &&
                                    consume_suffix(name, "Backward") && name == ops.name_of(call.forward_op);
    wrappers[call.op] = is_composite(call.op) && !is_custom_backward;
  }
  return wrappers;
}

}  // namespace

void count_nested_work_once(Analysis& analysis, const OpTree& ops) {
  const bool on_host = analysis.is_host_only();
  const std::vector<bool> wrappers = on_host ? find_wrappers(analysis, ops) : std::vector<bool>();
  const auto is_wrapper = [&](Index op) { return on_host && wrappers[op]; };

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
