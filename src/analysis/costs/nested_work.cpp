#include "analysis/costs/discounts.h"
#include "core/text.h"

namespace kprof {
namespace {

/// Zeroing a result is a part of its own, even in an op that only moves data.
bool is_same_work(const OpSpec& outer, const OpSpec& inner) {
  if (is_matrix_work(outer.family)) return is_matrix_work(inner.family);
  return outer.family == inner.family && (inner.op_class != "fill" || outer.op_class == "fill");
}

/// The spans that do no work in their own time. The backward of a user's autograd.Function may do any, as its
/// forward may.
BySpan<bool> find_wrappers(const CallTable& table, const OpTree& ops) {
  const auto is_composite = [&](SpanId op) {
    return ops.spec_of(op) && ops.spec_of(op)->kind == OpSpec::Kind::composite;
  };
  BySpan<bool> wrappers(table.trace.spans.size());
  for (const Call& call : table.calls) {
    if (call.op == absent) continue;
    std::string_view name = ops.name_of(call.op);
    const bool is_custom_backward = call.forward_op != absent && !is_composite(call.forward_op) &&
                                    consume_suffix(name, "Backward") && name == ops.name_of(call.forward_op);
    wrappers[call.op] = is_composite(call.op) && !is_custom_backward;
  }
  return wrappers;
}

}  // namespace

std::vector<Discount> calls_that_delegate(const CallTable& table, const OpTree& ops,
                                          const ByCall<CallCost>& costs) {
  const bool on_host = table.is_host_only();
  const BySpan<bool> is_wrapper =
      on_host ? find_wrappers(table, ops) : BySpan<bool>(table.trace.spans.size());
  BySpan<bool> delegates(table.trace.spans.size());
  for (const CallId id : table.calls.ids()) {
    const SpanId own = table.calls[id].op;
    const OpSpec* inner = ops.spec_of(own);
    if (!inner || !std::holds_alternative<Cost>(*costs[id].estimate) || is_wrapper[own] ||
        !(on_host || is_matrix_work(inner->family)))
      continue;
    for (SpanId op = ops.parent(own); op != absent; op = ops.parent(op)) {
      if (is_wrapper[op] || (ops.spec_of(op) && is_same_work(*ops.spec_of(op), *inner))) delegates[op] = true;
    }
  }

  std::vector<Discount> discounts;
  for (const CallId id : table.calls.ids()) {
    const SpanId op = table.calls[id].op;
    if (op != absent && (delegates[op] || is_wrapper[op]))
      discounts.push_back({id, delegates[op] ? "counted on the ops inside it" : ""});
  }
  return discounts;
}

}  // namespace kprof
