#include "analysis/passes.h"

namespace kprof {

CallTable with_collectives_named(CallTable table, StringPool& strings) {
  const PerName<bool> is_generic(strings, [](std::string_view op) { return op == "record_param_comms"; });
  for (Call& call : table.calls) {
    if (!is_generic[call.op_name]) continue;
    const auto* stated = call.cost() ? std::get_if<Collective>(&call.cost()->problem) : nullptr;
    const CollectiveKind kind =
        stated ? stated->kind : table.launches[table.main_launch(call)].traits.collective;
    if (kind != CollectiveKind::unknown) call.op_name = strings.intern(name_of(kind));
  }
  return table;
}

}  // namespace kprof
