#include <algorithm>
#include <ranges>

#include "core/text.h"
#include "ops/libraries/training_tables.h"
#include "ops/operands.h"

namespace kprof {
namespace {

std::string_view kind_of(const OpCall& call) {
  if (!call.arguments) return {};
  const std::vector<Argument>& items = call.arguments->items;
  const auto stated = std::ranges::find(items, "collective", &Argument::keyword);
  const auto* kind = stated == items.end() ? nullptr : std::get_if<std::string>(&stated->value);
  return kind ? *kind : call.name;
}

/// `batch_isend_irecv` queues each transfer in an op that launches nothing, and then launches one kernel for
/// all. A link carries both directions at once, so the message is the larger of them.
Cost batch_of_transfers(Operands& op) {
  std::optional<Cost> batch;
  Count sent;
  Count received;
  for (const OpCall& transfer : std::views::reverse(op.surroundings().before)) {
    const bool is_send = contains(kind_of(transfer), "send");
    if (!is_send && !contains(kind_of(transfer), "recv")) break;  // such as the wait for the last batch
    const Cost cost = op.cost_as(transfer.name, *transfer.arguments);
    (is_send ? sent : received) += cost.message.value_or(Message()).bytes;
    const Work work = batch ? batch->work + cost.work : cost.work;
    batch = cost;
    batch->work = work;
  }
  if (!batch) lack("the transfers of its batch are not in the trace");
  const Count message = std::max(sent, received);
  batch->message = Message{message, 1};
  if (auto* collective = std::get_if<Collective>(&batch->problem)) collective->bytes = message.value();
  return *batch;
}

constexpr auto ops = std::to_array<OpSpec>({{"batch_isend_irecv", "collective", batch_of_transfers}});

}  // namespace

std::span<const OpSpec> pipeline_ops() { return ops; }

}  // namespace kprof
