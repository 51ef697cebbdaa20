#include <algorithm>
#include <array>

#include "core/text.h"
#include "ops/families/tables.h"
#include "ops/operands.h"

namespace kprof {
namespace {

using Kind = CollectiveKind;

struct CollectiveSpec {
  Kind kind;
  std::string_view spelling;  // in lower case, without underscores
  /// In units of (n - 1) / n, the times that each byte crosses the busiest link. Zero if it crosses just
  /// once.
  int crossings;
};

// The first to match decides. The factors are those of nccl-tests.
constexpr auto collectives = std::to_array<CollectiveSpec>({
    {Kind::all_reduce, "allreduce", 2},
    {Kind::reduce_scatter, "reducescatter", 1},
    {Kind::all_gather, "allgather", 1},
    {Kind::all_to_all, "alltoall", 1},
    {Kind::broadcast, "broadcast", 0},
    {Kind::reduce, "reduce", 0},
    {Kind::gather, "gather", 1},
    {Kind::scatter, "scatter", 1},
    {Kind::send_recv, "send", 0},
    {Kind::send_recv, "recv", 0},
});

/// Older traces name it only in the op around the call, the range inside it, or the kernel.
const CollectiveSpec& collective_of(const Operands& op) {
  std::vector<std::string_view> names{op.text("collective"), op.name()};
  for (const OpCall& outer : op.surroundings().enclosing) names.push_back(outer.name);
  for (const std::string_view label : {op.surroundings().range.name, op.surroundings().kernel}) {
    if (to_lower(label).starts_with("nccl")) names.push_back(label);
  }
  for (const std::string_view name : names) {
    std::string letters = to_lower(name.substr(0, name.find_first_of("(<")));
    std::erase(letters, '_');
    for (const CollectiveSpec& collective : collectives) {
      if (contains(letters, collective.spelling)) return collective;
    }
  }
  lack("which collective it is was not recorded");
}

/// What this rank puts in.
Tensor input_of(Operands& op) {
  const Dtype dtype = parse_dtype(op.text("element_type"));
  if (const auto count = op.integer("in_elements"); count >= 0 && dtype != Dtype::unknown)
    return {{*count}, {}, dtype};
  if (const auto list = op.tensor_list("input"); list && !list->empty())
    return {{element_count(*list).value()}, {}, list->front().dtype};
  const OpCall& range = op.surroundings().range;
  const Tensor* of_range = range.name.starts_with("nccl:") ? range.first_tensor() : nullptr;
  if (op.optional_tensor("input") || !of_range || of_range->dtype == Dtype::unknown)
    return op.tensor("input");
  require(element_count(of_range->shape) >= 0, "a size is negative");
  return *of_range;
}

Cost communicate(Operands& op) {
  const CollectiveSpec& collective = collective_of(op);
  const Tensor input = input_of(op);
  const std::int64_t ranks = op.integer("group_size").value_or(op.surroundings().world_size);
  if (!op.integer("group_size") && ranks > 0) op.assume("group size not recorded, taken as the world's");

  const Count in = dense_bytes(input);
  const bool gathers = collective.kind == Kind::all_gather || collective.kind == Kind::gather;
  const bool scatters = collective.kind == Kind::reduce_scatter || collective.kind == Kind::scatter;
  Count out = in;
  if (const auto count = op.integer("out_elements"); count >= 0) {
    out = Count(*count) * size_of(input.dtype);
  } else if (gathers || scatters) {
    if (ranks <= 0) lack("the group's size was not recorded");
    out = gathers ? in * ranks : in.value() / ranks;
  }

  Message message{collective.kind == Kind::all_to_all ? in : std::max(in, out)};
  if (collective.crossings == 0) {
    message.bus_factor = 1;
  } else if (ranks > 0) {
    message.bus_factor = collective.crossings * static_cast<double>(ranks - 1) / static_cast<double>(ranks);
  }
  return {.work = {0, in + out},
          .problem = Collective{collective.kind, message.bytes.value(), std::max<std::int64_t>(ranks, 0)},
          .dtype = input.dtype,
          .message = message,
          .leaves_device = true};
}

// The reader adds the profiler's own fields as keyword arguments.
// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"record_param_comms", "collective", communicate, "input"},
    {"c10d::allreduce c10d::allreduce_coalesced c10d::broadcast c10d::reduce c10d::send c10d::recv "
     "_c10d_functional::all_reduce _c10d_functional::all_gather_into_tensor _c10d_functional::reduce_scatter_tensor "
     "_c10d_functional::all_to_all_single _c10d_functional::broadcast "
     "nccl:all_reduce nccl:all_gather nccl:_all_gather_base nccl:reduce_scatter nccl:_reduce_scatter_base nccl:all_to_all "
     "nccl:broadcast nccl:reduce symm_mem::multimem_all_reduce symm_mem::one_shot_all_reduce symm_mem::two_shot_all_reduce "
     "vllm::all_reduce", "collective", communicate, "input"},
    {"c10d::allgather c10d::_allgather_base c10d::allgather_into_tensor_coalesced c10d::reduce_scatter "
     "c10d::_reduce_scatter_base c10d::reduce_scatter_tensor_coalesced c10d::alltoall c10d::alltoall_base c10d::gather "
     "c10d::scatter _C_custom_ar::all_reduce", "collective", communicate, "_ input"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> collective_ops() { return ops; }

}  // namespace kprof
