#include <algorithm>
#include <cmath>

#include "ops/families/dropped_lists.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

Cost copy_into(Operands& op) {
  const Tensor target = op.tensor_or_scalar("self");
  const Tensor source = op.tensor_or_scalar("source");
  return streaming_cost({target.shape, {}, source.dtype}, target, 0, bytes_of(source));
}

/// Moves every element once, in any order.
Cost rearrange(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  return streaming_cost(input, input, 0, bytes_of(input));
}

/// A Python marker shows the new type only in the method's name, as in `half`, or by another tensor.
Cost convert(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  const std::optional<Tensor> like = op.optional_tensor("dtype");
  Dtype result = requested_dtype(op, like ? like->dtype : parse_dtype(base_name(op.name())));
  if (result == Dtype::unknown) {
    op.assume("new type not recorded, taken as the old");
    result = input.dtype;
  }
  return streaming_cost(input, {input.shape, {}, result}, 0, bytes_of(input));
}

Cost concatenate(Operands& op) {
  if (op.is_unrecorded("tensors")) {
    const Tensor result = result_of_cat(op);
    return streaming_cost(result, result, 0, dense_bytes(result));
  }
  TensorList inputs = op.tensor_list("tensors").value_or(op.all_tensors());
  if (inputs.empty()) lack("the profiler did not record its list of tensors");
  if (inputs.size() > 1) std::erase_if(inputs, [](const Tensor& input) { return input.shape == Shape{0}; });
  require(!inputs.empty() && inputs.front().rank() > 0, "the tensors are empty, or have no dimensions");
  Tensor output{inputs.front().shape, {}, inputs.front().dtype};
  // Where `dim` was not recorded, a dimension in which the shapes differ gives it away. It never changes the
  // cost.
  std::size_t axis = axis_of(op.integer("dim").value_or(0), output);
  for (const Tensor& input : inputs) {
    require(input.rank() == output.rank(), "the ranks of the tensors differ");
    const auto differing = std::ranges::mismatch(input.shape, output.shape).in1;
    if (differing != input.shape.end()) axis = differing - input.shape.begin();
  }
  Count length;
  for (const Tensor& input : inputs) length += input.shape[axis];
  output.shape[axis] = length.value();
  return streaming_cost(output, output, 0, bytes_of(inputs));
}

/// FSDP's gathers of many tensors into one buffer. Their padding is left out.
Cost pack(Operands& op) {
  TensorList inputs = op.tensor_list("tensors").value_or(TensorList());
  if (const std::optional<Tensor> out = op.optional_tensor("out"); out && inputs.empty()) {
    op.bound_from_above("its tensors were not recorded, and are taken to be as large as its result");
    inputs = {*out};
  }
  if (inputs.empty()) lack("the profiler did not record its list of tensors");
  const Tensor flat{{element_count(inputs).value()}, {}, inputs.front().dtype};
  return streaming_cost(flat, {flat.shape, {}, op.result_dtype(flat.dtype)}, 0, bytes_of(inputs));
}

Cost written(const Tensor& output) { return streaming_cost(output, output, 0, 0); }

Cost fill(Operands& op) { return written(op.tensor_or_scalar("self")); }

Dtype type_of_new_tensor(Operands& op, Dtype usual) {
  const Dtype stated = requested_dtype(op, Dtype::unknown);
  if (stated != Dtype::unknown) return stated;
  op.assume("type not recorded");
  return op.surroundings().kernel_dtype == Dtype::unknown ? usual : op.surroundings().kernel_dtype;
}

/// Python takes the sizes as one list, or one by one.
Cost new_tensor(Operands& op) {
  IntegerList shape;
  for (const std::string_view name : {"size", "size2", "size3", "size4", "size5"}) {
    std::ranges::copy(op.integers(name).value_or(IntegerList()), std::back_inserter(shape));
  }
  if (shape.empty() || std::ranges::min(shape) < 0) lack("the size was not recorded");
  return written({shape, {}, type_of_new_tensor(op, Dtype::f32)});
}

Cost arange(Operands& op) {
  if (const auto out = op.optional_tensor("out"); out && element_count(out->shape) > 0) return written(*out);
  if (!op.real("start") || (!op.real("end") && !op.is_python_call())) lack("its bounds were not recorded");
  const double span = op.real("end") ? *op.real("end") - *op.real("start") : *op.real("start");
  const double steps = std::ceil(span / op.real("step").value_or(1));
  require(steps >= 0 && steps < 1e18, "its bounds and step do not fit");
  return written({{static_cast<std::int64_t>(steps)}, {}, type_of_new_tensor(op, Dtype::i64)});
}

/// The padding is given from the last dimension, two sides at a time.
Cost pad(Operands& op) {
  const Tensor input = op.tensor("self");
  const std::optional<IntegerList> padding = op.integers("padding");
  if (!padding) lack("the padding was not recorded");
  require(padding->size() <= 2 * input.rank(), "the padding has too many sides");
  Tensor output{input.shape, {}, input.dtype};
  for (std::size_t side = 0; side < padding->size(); ++side) {
    std::int64_t& size = output.shape[input.rank() - 1 - side / 2];
    size = std::max<std::int64_t>((Count(size) + (*padding)[side]).value(), 0);
  }
  return streaming_cost(input, output, 0, bytes_of(input));
}

Cost pad_backward(Operands& op) {
  const Tensor gradient = op.tensor("grad");
  return streaming_cost(gradient, op.tensor("self"), 0, bytes_of(gradient));
}

Cost triangle(Operands& op) {
  op.bound_from_above("the part that becomes zero need not be read");
  return rearrange(op);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"copy", "", copy_into, "self source _"},
    {"clone contiguous reshape flatten", "copy", rearrange, "self", composite},
    {"to _to_copy type_as", "copy", convert, "self dtype", composite},
    {"half float double bfloat16 byte char short int long bool", "copy", convert, "self", composite},
    {"cat _cat", "cat", concatenate, "tensors dim"},
    {"_chunk_cat fsdp::chunk_cat", "cat", pack, "tensors _ _"},
    {"split_with_sizes_copy fsdp::split_with_sizes_copy _transform_bias_rescale_qkv", "", rearrange, "self ..."},
    {"flip roll", "", rearrange, "self"},
    {"tril triu", "", triangle, "self"},
    {"fill zero", "fill", fill, "self"},
    {"zeros_like ones_like full_like", "fill", fill, "self", composite},
    {"zeros ones", "fill", new_tensor, "size size2 size3 size4 size5", composite},
    {"full", "fill", new_tensor, "size", composite},
    {"arange", "", arange, "start end step"},
    {"constant_pad_nd", "pad", pad, "self padding", composite},
    {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d", "pad",
     pad, "self padding"},
    {"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward replication_pad1d_backward "
     "replication_pad2d_backward replication_pad3d_backward", "pad", pad_backward, "grad self"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> copy_ops() { return ops; }

}  // namespace kprof
