#include <algorithm>

#include "analysis/costs/discounts.h"
#include "core/text.h"

namespace kprof {
namespace {

/// Zeroing a result is a part of its own, even in an op that only moves data.
bool is_same_work(const OpSpec& outer, const OpSpec& inner) {
  if (is_matrix_work(outer.family)) return is_matrix_work(inner.family);
  return outer.family == inner.family && (inner.op_class != "fill" || outer.op_class == "fill");
}

/// Does its op do no work in its own time? The backward of a user's autograd.Function may do any, as its
/// forward may.
bool only_wraps(const Call& call, const OpTree& ops) {
  const auto is_composite = [&](SpanId op) {
    return ops.spec_of(op) && ops.spec_of(op)->kind == OpSpec::Kind::composite;
  };
  if (!is_composite(call.op)) return false;
  std::string_view name = ops.name_of(call.op);
  return call.forward_op == absent || is_composite(call.forward_op) || !consume_suffix(name, "Backward") ||
         name != ops.name_of(call.forward_op);
}

/// Megatron's backward pass leaves one gradient to an aten op, and launches the other itself. Its model
/// counts only that one.
bool launches_own_gradient(const Call& call, const CallTable& table, const OpTree& ops) {
  return ops.is_node(call.op) && std::ranges::any_of(call.launches, [&](LaunchId id) {
           const KernelTraits& traits = table.launches[id].traits;
           return traits.family == Family::gemm && traits.role == KernelRole::main;
         });
}

}  // namespace

std::vector<Discount> calls_that_delegate(const CallTable& table, const OpTree& ops,
                                          const ByCall<CallCost>& costs) {
  const bool on_host = table.is_host_only();
  struct Role {
    bool wraps = false;
    bool delegates = false;
  };
  BySpan<Role> roles(table.trace.spans.size());
  ByCall<SpanId> op_of_call(table.calls.size());  // far less to read again than the calls

  // On the host, an op's call comes before those of the ops inside it.
  for (const CallId id : table.calls.ids()) {
    const SpanId own = op_of_call[id] = table.calls[id].op;
    const OpSpec* inner = ops.spec_of(own);
    if (!inner || !(on_host || is_matrix_work(inner->family))) continue;
    roles[own].wraps = on_host && only_wraps(table.calls[id], ops);
    if (roles[own].wraps || !std::holds_alternative<Cost>(*costs[id].estimate)) continue;
    for (SpanId op = ops.parent(own); op != absent; op = ops.parent(op))
      roles[op].delegates |= roles[op].wraps || (ops.spec_of(op) && is_same_work(*ops.spec_of(op), *inner));
  }

  std::vector<Discount> discounts;
  for (const CallId id : op_of_call.ids()) {
    const Role role = op_of_call[id] == absent ? Role() : roles[op_of_call[id]];
    if (role.delegates && !on_host && launches_own_gradient(table.calls[id], table, ops)) continue;
    if (role.delegates || role.wraps)
      discounts.push_back({id, role.delegates ? "counted on the ops inside it" : ""});
  }
  return discounts;
}

}  // namespace kprof
