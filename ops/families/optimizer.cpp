#include <algorithm>

#include "core/text.h"
#include "ops/families/dropped_lists.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

/// The lists of tensors that a call walks in step. All have the same shapes.
struct Lists {
  std::int64_t count = 0;
  std::int64_t length = 0;  ///< Zero if unknown.
  Count elements;           ///< Of one list.
  Count first_bytes;
  Count all_bytes;
  Dtype dtype = Dtype::unknown;
};

/// The kernel of an op that returns new tensors walks those too.
Lists dropped_lists(Operands& op, std::int64_t most) {
  const Walk walk = walk_of_kernels(op);
  const bool has_results = op.spec().family == Family::optimizer && op.name().starts_with("aten::_foreach") &&
                           !is_in_place(op.name());
  const std::int64_t count = walk.depth ? std::max(*walk.depth - (has_results ? 1 : 0), 1) : most;
  if (!walk.depth && most > 1) op.assume("number of lists not recorded");
  const Count bytes = walk.elements * size_of(walk.dtype);
  return {count, walk.tensors, walk.elements, bytes, count * bytes, walk.dtype};
}

/// Where a trace flattens the lists into the arguments, they are told apart by how the shapes repeat.
Lists lists_of(Operands& op, std::int64_t most) {
  if (op.is_unrecorded("self")) return dropped_lists(op, most);
  TensorList tensors = op.all_tensors();
  const std::optional<TensorList> first = op.tensor_list("self");
  const auto is_scalar = [](const Tensor& tensor) { return tensor.rank() == 0; };  // such as a step count
  if (first && !std::ranges::all_of(*first, is_scalar)) std::erase_if(tensors, is_scalar);
  if (tensors.empty()) lack("the profiler did not record its lists of tensors");
  const std::int64_t total = std::ssize(tensors);
  Lists lists{.count = std::min(most, total), .all_bytes = bytes_of(tensors), .dtype = tensors.front().dtype};
  if (first) {
    lists.length = std::clamp<std::int64_t>(std::ssize(*first), 1, total);
    lists.count = total / lists.length;
  } else {
    while (total % lists.count != 0 || !repeats_every(tensors, total / lists.count)) --lists.count;
    lists.length = total / lists.count;
  }
  for (const Tensor& tensor : first.value_or(TensorList(tensors.begin(), tensors.begin() + lists.length))) {
    lists.elements += element_count(tensor.shape);
    lists.first_bytes += dense_bytes(tensor);
  }
  return lists;
}

Cost cost_of(const Lists& lists, Work work) {
  Generic problem;
  if (lists.length > 0) problem.params.push_back({"tensors", Shape{lists.length}});
  problem.params.push_back({"elements", Shape{lists.elements.value()}});
  return {work, std::move(problem), lists.dtype};
}

Cost map_lists(Operands& op) {
  const Lists lists = lists_of(op, contains(op.name(), "addc") ? 3 : 2);
  return cost_of(lists, {lists.elements, lists.all_bytes + lists.first_bytes});
}

/// The first list is only written.
Cost overwrite_lists(Operands& op) {
  const Lists lists = lists_of(op, contains(op.name(), "copy") ? 2 : 1);
  return cost_of(lists, {0, lists.all_bytes});
}

Cost reduce_lists(Operands& op) {
  const Lists lists = lists_of(op, 1);
  return cost_of(lists, {lists.elements, lists.all_bytes + Count(lists.length) * size_of(lists.dtype)});
}

/// Reads the parameters, their gradients and the state, and writes all but the gradients.
template <int most_lists>
Cost fused_step(Operands& op) {
  const Lists lists = lists_of(op, most_lists);
  const std::int64_t written = std::max<std::int64_t>(lists.count - 1, 1);
  return cost_of(lists, {lists.elements * written, lists.all_bytes + lists.first_bytes * written});
}

/// Apex's old form updates one parameter, and may write a half-precision copy of it.
Cost apex_adam(Operands& op) {
  const Tensor parameter = op.tensor("self");
  const Count updated = bytes_of(parameter) + bytes_of_each(op, "mean variance");
  const Lists lists{.length = 1, .elements = element_count(parameter.shape), .dtype = parameter.dtype};
  return cost_of(lists, {3 * lists.elements, 2 * updated + bytes_of_each(op, "copy grad")});
}

/// The form in apex, Transformer Engine and DeepSpeed today, of which a trace has only the kernels.
Cost apex_step(Operands& op) {
  op.assume("chunks taken to have their usual size, and all lists one type");
  return fused_step<4>(op);
}

constexpr auto ops = std::to_array<OpSpec>({
    {"adam", "adam", apex_adam, "self copy mean variance grad"},
    {"_fused_adam _fused_adamw", "adam", fused_step<4>, "self ..."},
    {"multi_tensor_adam", "adam", apex_step, "self ..."},
    {"_fused_sgd", "sgd", fused_step<3>, "self ..."},
    {"_fused_adagrad", "adagrad", fused_step<3>, "self ..."},
    {"_amp_foreach_non_finite_check_and_unscale", "unscale", map_lists, "self ..."},
});

}  // namespace

std::span<const OpSpec> optimizer_ops() { return ops; }

// On the CPU each of these runs an ordinary op on each tensor.
const OpSpec* foreach_op(std::string_view base_name) {
  static constexpr OpSpec map{"", "", map_lists, "self ...", composite, Family::optimizer};
  static constexpr OpSpec overwrite{"", "", overwrite_lists, "self ...", composite, Family::copy};
  static constexpr OpSpec reduce{"", "", reduce_lists, "self ...", composite, Family::reduction};
  if (!consume_prefix(base_name, "_foreach_")) return nullptr;
  if (base_name == "copy" || base_name == "zero") return &overwrite;
  return base_name == "norm" || base_name == "max" || base_name == "powsum" ? &reduce : &map;
}

}  // namespace kprof
