#include <algorithm>

#include "core/text.h"
#include "ops/libraries/training_tables.h"
#include "ops/operands.h"

namespace kprof {
namespace {

bool is_send(const OpCall& transfer) {
  const std::vector<Argument>& items = transfer.arguments->items;
  const auto stated = std::ranges::find(items, "collective", &Argument::keyword);
  const auto* kind = stated == items.end() ? nullptr : std::get_if<std::string>(&stated->value);
  return contains(kind ? *kind : transfer.name, "send");
}

/// `batch_isend_irecv` queues each transfer in an op that launches nothing, and then launches one kernel for
/// all. A link carries both directions at once, so the message is the larger of them.
Cost batch_of_transfers(Operands& op) {
  std::optional<Cost> batch;
  Count sent;
  Count received;
  for (const OpCall& transfer : op.surroundings().before) {
    if (!transfer.arguments) lack("the size of a transfer was not recorded");
    const Cost cost = op.cost_as(transfer.name, *transfer.arguments);
    const auto* collective = std::get_if<Collective>(&cost.problem);
    require(collective && collective->kind == CollectiveKind::send_recv, "it batches other collectives too");
    (is_send(transfer) ? sent : received) += collective->bytes;
    const Work work = batch ? batch->work + cost.work : cost.work;
    batch = cost;
    batch->work = work;
  }
  if (!batch) lack("the transfers of its batch are not in the trace");
  const Count message = std::max(sent, received);
  batch->message = Message{message, 1};
  std::get<Collective>(batch->problem).bytes = message.value();
  return *batch;
}

constexpr auto ops = std::to_array<OpSpec>({{"batch_isend_irecv", "collective", batch_of_transfers}});

}  // namespace

std::span<const OpSpec> pipeline_ops() { return ops; }

}  // namespace kprof
