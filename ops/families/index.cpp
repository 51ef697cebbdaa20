#include <algorithm>

#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

/// Indices can repeat, and no more can be read than the source holds.
Cost pick(Operands& op, const Tensor& source, const Shape& result, Count index_bytes) {
  op.bound_from_above("indices can repeat");
  const Count read = std::min(bytes_of(source), bytes_of(result, source.dtype));
  Cost cost = streaming_cost(source, {result, {}, source.dtype}, 0, index_bytes + read);
  cost.backward = Work{0, index_bytes + bytes_of(result, source.dtype) + dense_bytes(source)};
  return cost;
}

/// Writes `count` elements of `target`, and reads them first if it adds to them. An op that is not in place
/// copies the target with an op of its own.
Cost put(Operands& op, const Tensor& target, Count count, Count read, bool adds) {
  op.bound_from_above("indices can repeat");
  const Count touched = std::min(count, element_count(target.shape)) * size_of(target.dtype);
  Cost cost = streaming_cost(target, target, 0, 0);
  cost.problem = Generic{{{"shape", target.shape}, {"elements", Shape{count.value()}}}};
  cost.backward = cost.work = {0, read + touched * (adds ? 2 : 1)};
  return cost;
}

/// The shape of `tensor` with only `count` slices along `dim`.
Shape slices(Operands& op, const Tensor& tensor, Count count) {
  Shape shape = tensor.shape;
  if (!shape.empty()) shape[axis_argument(op, tensor, 0)] = count.value();
  return shape;
}

Cost gather(Operands& op) {
  const Tensor index = op.tensor_or_scalar("index");
  return pick(op, op.tensor("self"), index.shape, bytes_of(index));
}

Cost index_select(Operands& op) {
  const Tensor source = op.tensor("self");
  const Tensor index = op.tensor_or_scalar("index");
  return pick(op, source, slices(op, source, element_count(index.shape)), bytes_of(index));
}

Cost embedding(Operands& op) {
  Tensor table = op.tensor("weight");
  Tensor index = op.tensor_or_scalar("index");
  if (is_floating(index.dtype)) std::swap(table, index);  // torch.nn.functional's order
  require(table.rank() == 2, "the weight is no matrix");
  Shape result = index.shape;
  result.push_back(table.shape[1]);
  return pick(op, table, result, bytes_of(index));
}

Cost embedding_bag(Operands& op) {
  const Tensor table = op.tensor("weight");
  const Tensor index = op.tensor("index");
  const Tensor offsets = op.tensor("offsets");
  require(table.rank() == 2 && offsets.rank() == 1, "the weight is no matrix, or the offsets no vector");
  op.bound_from_above("indices can repeat");
  const Count rows =
      std::min(bytes_of(table), element_count(index.shape) * table.shape[1] * size_of(table.dtype));
  const std::int64_t bags =
      std::max<std::int64_t>(offsets.shape[0] - (op.integer("last_offset") == 1 ? 1 : 0), 0);
  return streaming_cost(table, {{bags, table.shape[1]}, {}, table.dtype}, 0,
                        rows + bytes_of_each(op, "index offsets scales"));
}

/// The zeros in the rest of the table's gradient are an op of their own.
Cost embedding_backward(Operands& op) {
  const Tensor gradient = op.tensor("grad");
  const Tensor index = op.tensor_or_scalar("index");
  require(gradient.rank() > 0, "the gradient has no dimensions");
  const Count lookups = element_count(index.shape);
  const std::int64_t rows = std::max<std::int64_t>(op.integer("rows").value_or(lookups.value()), 0);
  const Tensor table{{rows, gradient.shape.back()}, {}, gradient.dtype};
  return put(op, table, lookups * gradient.shape.back(), bytes_of(gradient) + bytes_of(index), false);
}

template <bool adds>
Cost scatter(Operands& op) {
  const Tensor index = op.tensor_or_scalar("index");
  const std::optional<Tensor> source = op.optional_tensor("source");
  const Count values = source ? std::min(bytes_of(*source), bytes_of(index.shape, source->dtype)) : 0;
  return put(op, op.tensor("self"), element_count(index.shape), bytes_of(index) + values,
             adds || !op.text("reduce").empty());
}

template <bool adds>
Cost put_slices(Operands& op) {
  const Tensor target = op.tensor("self");
  const Tensor index = op.tensor_or_scalar("index");
  const std::optional<Tensor> source = op.optional_tensor("source");
  const Shape written =
      source && source->rank() > 0 ? source->shape : slices(op, target, element_count(index.shape));
  return put(op, target, element_count(written), bytes_of(index) + bytes_of(source), adds);
}

struct Selection {
  Shape shape;
  Count index_bytes;
};

/// What `tensor[indices]` selects. The profiler drops the indices, but the op restrides the tensor to that
/// shape.
std::optional<Selection> selection_of(Operands& op, const Tensor& tensor, std::span<const Tensor> indices) {
  for (const OpCall& inner : op.surroundings().inside) {
    if (base_name(inner.name) != "as_strided" || !inner.arguments || inner.arguments->items.size() < 2)
      continue;
    const auto* viewed = std::get_if<Tensor>(&inner.arguments->items[0].value);
    const auto* shape = std::get_if<IntegerList>(&inner.arguments->items[1].value);
    if (!viewed || !shape || element_count(viewed->shape) != element_count(tensor.shape)) continue;
    require(shape->empty() || std::ranges::min(*shape) >= 0, "a size is negative");
    if (indices.empty()) op.assume("indices not recorded, and not counted");
    return Selection{*shape, bytes_of(TensorList(indices.begin(), indices.end()))};
  }
  if (indices.empty() || indices.size() > tensor.rank()) return std::nullopt;
  op.assume("indices taken to be for the leading dimensions");
  Selection selection;
  for (const Tensor& index : indices) {
    selection.shape = broadcast(selection.shape, index.shape).value_or(index.shape);
    selection.index_bytes += bytes_of(index.shape, Dtype::i64);
  }
  selection.shape.insert(selection.shape.end(), tensor.shape.begin() + std::ssize(indices),
                         tensor.shape.end());
  return selection;
}

Cost advanced_index(Operands& op) {
  const Tensor source = op.tensor("self");
  const TensorList tensors = op.all_tensors();
  const std::optional<Selection> selection = selection_of(op, source, std::span(tensors).subspan(1));
  if (!selection) lack("the indices were not recorded");
  return pick(op, source, selection->shape, selection->index_bytes);
}

/// Where a trace flattens the indices into the arguments, the values are the last tensor.
Cost advanced_put(Operands& op) {
  const Tensor target = op.tensor("self");
  const TensorList tensors = op.all_tensors();
  if (tensors.size() < 2) lack("the indices and values were not recorded");
  const Tensor& values = tensors.back();
  const auto selection = selection_of(op, target, std::span(tensors).subspan(1, tensors.size() - 2));
  if (!selection) op.assume("indices not recorded, taken to match the values");
  const auto [shape, index_bytes] = selection.value_or(Selection{values.shape});
  return put(op, target, element_count(shape), index_bytes + bytes_of(values), op.integer("accumulate") == 1);
}

Cost masked(Operands& op) {
  const Tensor input = op.tensor("self");
  op.bound_from_above("how many elements the mask picks is data");
  return streaming_cost(input, input, 0, dense_bytes(input) + bytes_of_each(op, "mask"));
}

Cost nonzero(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  op.bound_from_above("how many elements are not zero is data");
  const Tensor positions{{element_count(input.shape).value(), std::ssize(input.shape)}, {}, Dtype::i64};
  return streaming_cost(input, positions, 0, bytes_of(input));
}

Cost search(Operands& op) {
  const Tensor values = op.tensor_or_scalar("self");
  op.bound_from_above("which boundaries are read is data");
  const Tensor output{values.shape, {}, op.integer("out_int32") == 1 ? Dtype::i32 : Dtype::i64};
  return streaming_cost(values, output, 0, bytes_of(op.named_tensors()));
}

/// The form that expands counts into indices. The one that repeats a tensor runs this and `index_select`.
Cost repeat_indices(Operands& op) {
  const Tensor counts = op.tensor("self");
  const std::int64_t size = op.integer("output_size").value_or(-1);
  if (size < 0) lack("the size of its result is data");
  return streaming_cost(counts, {{size}, {}, counts.dtype}, 0, bytes_of(counts));
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"gather", "", gather, "self _ index"},
    {"take", "", gather, "self index"},
    {"index_select", "", index_select, "self dim index"},
    {"index _unsafe_index", "index", advanced_index, "self ..."},
    {"embedding", "", embedding, "weight index"},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", "embedding_bag", embedding_bag,
     "weight index offsets _ _ _ scales last_offset"},
    {"embedding_backward embedding_dense_backward", "embedding", embedding_backward, "grad index rows"},
    {"_embedding_bag_dense_backward", "embedding_bag", embedding_backward, "grad index _ _ _ rows"},
    {"scatter", "", scatter<false>, "self _ index source reduce"},
    {"scatter_add scatter_reduce", "", scatter<true>, "self _ index source"},
    {"index_copy index_fill", "", put_slices<false>, "self dim index source"},
    {"index_add index_reduce", "", put_slices<true>, "self dim index source"},
    {"index_put _index_put_impl _unsafe_index_put", "index_put", advanced_put, "self _ _ accumulate"},
    {"masked_select masked_scatter", "", masked, "self mask"},
    {"nonzero", "", nonzero, "self"},
    {"searchsorted", "", search, "boundaries self out_int32"},
    {"bucketize", "", search, "self boundaries out_int32"},
    {"repeat_interleave", "", repeat_indices, "self _ _ _ | self output_size"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> index_ops() { return ops; }

}  // namespace kprof
