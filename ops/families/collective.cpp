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

Cost cost_of(Operands& op, const CollectiveSpec& collective, const Tensor& input) {
  const std::int64_t ranks = op.integer("group_size").value_or(op.surroundings().world_size);
  if (!op.integer("group_size") && ranks > 0) op.assume("group size not recorded, taken as the world's");

  const Count in = dense_bytes(input);
  const bool gathers = collective.kind == Kind::all_gather || collective.kind == Kind::gather;
  const bool scatters = collective.kind == Kind::reduce_scatter || collective.kind == Kind::scatter;
  Count out = in;
  if (const auto count = op.integer("out_elements"); count >= 0) {
    out = Count(*count) * size_of(input.dtype);
  } else if (const std::optional<Tensor> result = op.optional_tensor("result")) {
    out = dense_bytes(*result);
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

Cost communicate(Operands& op) {
  const CollectiveSpec& collective = collective_of(op);
  return cost_of(op, collective, input_of(op));
}

/// aiter puts a dummy of one element before the arguments of some ops. The input is the first tensor with
/// more.
Cost communicate_past_dummy(Operands& op) {
  const TensorList tensors = op.all_tensors();
  const auto input =
      std::ranges::find_if(tensors, [](const Tensor& t) { return element_count(t.shape) > 1; });
  if (input == tensors.end()) lack("no shape was recorded for `input`");
  return cost_of(op, collective_of(op), *input);
}

// The reader adds the profiler's own fields as keyword arguments.
// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"record_param_comms", "collective", communicate, "input"},
    {"c10d::allreduce c10d::allreduce_coalesced c10d::broadcast c10d::reduce c10d::send c10d::recv "
     "_c10d_functional::all_reduce _c10d_functional::all_gather_into_tensor _c10d_functional::reduce_scatter_tensor "
     "_c10d_functional::all_to_all_single _c10d_functional::broadcast "
     "nccl:all_reduce nccl:all_gather nccl:_all_gather_base nccl:reduce_scatter nccl:_reduce_scatter_base nccl:all_to_all "
     "nccl:broadcast nccl:reduce", "collective", communicate, "input"},
    {"c10d::allgather c10d::_allgather_base c10d::allgather_into_tensor_coalesced c10d::reduce_scatter "
     "c10d::_reduce_scatter_base c10d::reduce_scatter_tensor_coalesced c10d::alltoall c10d::alltoall_base c10d::gather "
     "c10d::scatter", "collective", communicate, "_ input"},

    // Symmetric memory and the serving libraries. Of an all-reduce fused with a norm, only the message counts.
    {"symm_mem::multimem_all_reduce symm_mem::multimem_one_shot_all_reduce symm_mem::multimem_one_shot_all_reduce_out "
     "symm_mem::multimem_one_shot_reduce_out symm_mem::multimem_all_gather_out symm_mem::one_shot_all_reduce "
     "symm_mem::one_shot_all_reduce_out symm_mem::two_shot_all_reduce symm_mem::two_shot_all_reduce_out "
     "symm_mem::reduce_scatter_out symm_mem::nvshmem_all_to_all symm_mem::nvshmem_broadcast vllm::all_reduce "
     "vllm::all_reduce_symmetric_with_copy vllm::flashinfer_trtllm_fused_allreduce_norm "
     "vllm::rocm_aiter_fused_allreduce_rmsnorm sglang::inplace_all_reduce sglang::outplace_all_reduce "
     "sglang::flashinfer_allreduce sglang::flashinfer_allreduce_residual_rmsnorm aiter::all_reduce_asm "
     "aiter::all_reduce_rmsnorm aiter::all_reduce_rmsnorm_quant", "collective", communicate, "input ..."},
    {"symm_mem::one_shot_all_reduce_copy symm_mem::one_shot_all_reduce_copy_out _C_custom_ar::all_reduce "
     "_C_custom_ar::all_reduce_reg _C_custom_ar::all_reduce_unreg _C_custom_ar::qr_all_reduce sgl_kernel::all_reduce "
     "sgl_kernel::all_reduce_reg sgl_kernel::all_reduce_unreg sgl_kernel::qr_all_reduce sgl_kernel::mscclpp_allreduce "
     "flashinfer::all_reduce", "collective", communicate, "_ input ..."},
    {"aiter::all_reduce aiter::qr_all_reduce aiter::fused_allreduce_rmsnorm", "collective",
     communicate_past_dummy, "..."},
    {"_C_custom_ar::custom_all_gather _C_custom_ar::custom_reduce_scatter _C_custom_ar::mnnvl_lamport_all_gather "
     "_C_custom_ar::mnnvl_lamport_reduce_scatter _C_custom_ar::mnnvl_multimem_reduce_scatter", "collective", communicate,
     "_ input result ..."},
    {"sglang::reg_all_gather_into_tensor sglang::reg_all_gatherv sglang::reg_all_to_all_single "
     "sglang::reg_reduce_scatter_tensor sglang::reg_reduce_scatterv", "collective", communicate, "result input ..."},
    {"vllm::all_gather vllm::reduce_scatter", "collective", communicate, "input _ group_size ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> collective_ops() { return ops; }

}  // namespace kprof
