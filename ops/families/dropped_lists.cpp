#include "ops/families/dropped_lists.h"

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

/// Each block of a `multi_tensor_apply` kernel takes so many elements of one tensor, or all that are left.
constexpr std::int64_t chunk_size = 65'536;

Count chunks_of(const Tensor& tensor) {
  return (element_count(tensor.shape) + (chunk_size - 1)).value() / chunk_size;
}

std::vector<LaunchedKernel> kernels_named(const Operands& op, std::string_view name) {
  return filtered(op.surroundings().kernels,
                  [&](const LaunchedKernel& kernel) { return contains(kernel.name, name); });
}

Count blocks_along(std::size_t axis, const std::vector<LaunchedKernel>& kernels) {
  Count blocks;
  for (const LaunchedKernel& kernel : kernels) blocks += kernel.grid[axis];
  return blocks;
}

/// The digit after the first of these prefixes that a kernel's name has.
std::optional<int> digit_after(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    const std::size_t start = name.find(prefix);
    if (start != std::string_view::npos) return parse_number<int>(name.substr(start + prefix.size(), 1));
  }
  return std::nullopt;
}

bool is_sound(const Tensor* tensor) {
  return tensor && std::ranges::all_of(tensor->shape, [](std::int64_t size) { return size >= 0; });
}

/// The first tensor of each op of this name.
TensorList inputs_of(const std::vector<OpCall>& ops, std::string_view name) {
  TensorList tensors;
  for (const OpCall& op : ops) {
    if (op.name == name && is_sound(op.first_tensor())) tensors.push_back(*op.first_tensor());
  }
  return tensors;
}

/// The first of these tensors, if they have so many chunks and the rest only repeats them, as the gradients
/// of several micro-batches do.
std::optional<TensorList> with_chunks(const TensorList& tensors, Count wanted) {
  std::int64_t length = 0;
  Count chunks;
  while (length < std::ssize(tensors) && chunks < wanted) chunks += chunks_of(tensors[length++]);
  if (length == 0 || chunks != wanted || std::ssize(tensors) % length != 0 || !repeats_every(tensors, length))
    return std::nullopt;
  return TensorList(tensors.begin(), tensors.begin() + length);
}

/// All parameters, or one of the two usual groups: the matrices, which decay, and the rest.
std::optional<TensorList> parameters_with_chunks(const TensorList& gradients, Count chunks) {
  if (auto all = with_chunks(gradients, chunks)) return all;
  if (auto matrices = with_chunks(filtered(gradients, [](const Tensor& t) { return t.rank() > 1; }), chunks))
    return matrices;
  return with_chunks(filtered(gradients, [](const Tensor& t) { return t.rank() <= 1; }), chunks);
}

std::optional<TensorList> walked_tensors(Operands& op, Count blocks) {
  const Surroundings& around = op.surroundings();
  // Some versions ask each tensor's type before they choose the kernel.
  TensorList asked = inputs_of(around.inside, "aten::result_type");
  if (blocks == 0 && !asked.empty()) {
    op.assume("its tensors taken from the ops inside it");
    return asked;
  }
  if (auto tensors = with_chunks(asked, blocks)) return tensors;
  if (!around.gradients) return std::nullopt;
  std::optional<TensorList> parameters = parameters_with_chunks(*around.gradients, blocks);
  if (parameters) op.assume("its tensors taken to be the parameters that fit its kernels' grids");
  return parameters;
}

/// Any tensor's last chunk may be nearly empty, and a launch takes a limited number of tensors. Are at least
/// half the chunks full?
bool is_mostly_full(Count blocks, std::size_t launches, std::optional<int> depth) {
  constexpr std::array most_tensors{110, 64, 48, 36, 30};  // by depth
  return blocks >= 2 * Count(static_cast<std::int64_t>(launches)) *
                       most_tensors[std::clamp(depth.value_or(1), 1, 5) - 1];
}

Dtype type_of(Operands& op, const LaunchedKernel& kernel, const Tensor* example) {
  if (kernel.dtype != Dtype::unknown) return kernel.dtype;
  if (example && example->dtype != Dtype::unknown) return example->dtype;
  op.assume("type not recorded, taken as f32");
  return Dtype::f32;
}

/// The tensors of a call: its first argument, which may be a list, or all of a node's.
TensorList tensors_of(const OpCall& call, bool takes_all) {
  TensorList tensors;
  if (!call.arguments) return tensors;
  for (const Argument& argument : call.arguments->items) {
    if (const auto* list = std::get_if<TensorList>(&argument.value)) {
      append(tensors, *list);
    } else if (const auto* tensor = std::get_if<Tensor>(&argument.value)) {
      tensors.push_back(*tensor);
    } else if (takes_all) {
      return {};  // a gradient that is missing becomes zeros of unknown size
    }
    if (!takes_all) break;
  }
  return std::ranges::all_of(tensors, [](const Tensor& t) { return is_sound(&t); }) ? tensors : TensorList();
}

/// The gradients that the backward pass of a split joins. They must be as many as the kernels take, which may
/// skip empty ones: otherwise the trace has lost kernels.
TensorList pieces_of_split(const OpCall& node, Count count) {
  if (!node.name.ends_with("Backward0") ||
      !(node.name.starts_with("Split") || node.name.starts_with("Unbind")))
    return {};
  const TensorList pieces = tensors_of(node, true);
  const auto filled =
      std::ranges::count_if(pieces, [](const Tensor& t) { return element_count(t.shape) > 0; });
  return count == 0 || count == filled || count == std::ssize(pieces) ? pieces : TensorList();
}

/// One view for each tensor, as where they are flattened or stacked. Views of one size but of several shapes
/// are more likely those of one tensor.
TensorList pieces_of_views(Operands& op, Count count) {
  TensorList pieces;
  for (const OpCall& view : op.surroundings().before) append(pieces, tensors_of(view, false));
  if (pieces.empty() || std::ssize(pieces) != count) return {};
  const auto is_as_large = [&](const Tensor& t) {
    return element_count(t.shape) == element_count(pieces[0].shape);
  };
  if (std::ranges::all_of(pieces, is_as_large) && !repeats_every(pieces, 1)) return {};
  op.assume("its tensors taken from the views just before it");
  return pieces;
}

/// Some versions size the result with an op inside the call.
std::optional<Shape> size_allocated(const std::vector<OpCall>& inside) {
  for (const OpCall& inner : inside) {
    const std::size_t position = inner.name == "aten::resize_" ? 1 : 0;
    if ((position == 0 && inner.name != "aten::empty") || !inner.arguments ||
        inner.arguments->items.size() <= position)
      continue;
    const auto* size = std::get_if<IntegerList>(&inner.arguments->items[position].value);
    if (size && !size->empty() && std::ranges::min(*size) > 0) return *size;
  }
  return std::nullopt;
}

/// Can this be what a kernel made of `count` tensors? Its name has the element's type, and then the rank.
bool fits(const Tensor& result, const LaunchedKernel& kernel, Count count) {
  const std::optional<int> rank = digit_after(kernel.name, {"unsigned int, ", "unsigned long, "});
  const bool has_size = result.dtype == Dtype::unknown || kernel.dtype == Dtype::unknown ||
                        size_of(result.dtype) == size_of(kernel.dtype);
  return has_size && result.rank() > 0 && (!rank || *rank == std::ssize(result.shape)) &&
         std::ranges::max(result.shape) >= count;
}

}  // namespace

bool repeats_every(const TensorList& tensors, std::int64_t length) {
  const auto same_shape = [](const Tensor& a, const Tensor& b) { return a.shape == b.shape; };
  return std::equal(tensors.begin() + length, tensors.end(), tensors.begin(), same_shape);
}

Walk walk_of_kernels(Operands& op) {
  constexpr std::string_view unrecorded = "the profiler did not record its lists of tensors";
  const std::vector<LaunchedKernel> kernels = kernels_named(op, "multi_tensor_apply");
  if (kernels.empty()) lack(unrecorded);
  const Count blocks = blocks_along(0, kernels);
  const std::optional<int> depth = digit_after(kernels.front().name, {"ListMetadata<", "ListMetadataILi"});
  if (op.name() == "aten::_foreach_add_" && op.surroundings().next.name.starts_with("aten::_fused_") &&
      depth == 1 && blocks > 0) {
    op.assume("its tensors taken to be the step counts of the optimizer after it");
    return {depth, blocks.value(), blocks, type_of(op, kernels.front(), nullptr)};
  }
  if (const std::optional<TensorList> tensors = walked_tensors(op, blocks))
    return {depth, std::ssize(*tensors), element_count(*tensors),
            type_of(op, kernels.front(), &tensors->front())};

  // A `_foreach_` op may well walk over scalars, for which the bound would be useless.
  if (blocks == 0 || (contains(op.name(), "::_foreach_") && !is_mostly_full(blocks, kernels.size(), depth)))
    lack(unrecorded);
  op.bound_from_above("each block of its kernels is counted as a full chunk");
  return {depth, 0, blocks * chunk_size, type_of(op, kernels.front(), nullptr)};
}

Tensor result_of_cat(Operands& op) {
  const std::optional<Tensor> out = op.optional_tensor("out");
  if (out && element_count(out->shape) > 0) return *out;
  // Without its own kernel, it copies each tensor into a part of the result.
  const TensorList narrowed = inputs_of(op.surroundings().inside, "aten::narrow");
  if (!narrowed.empty() && narrowed.front().dtype != Dtype::unknown) return narrowed.front();

  const std::vector<LaunchedKernel> kernels = kernels_named(op, "CatArray");
  if (!kernels.empty()) {
    if (const std::optional<Shape> size = size_allocated(op.surroundings().inside))
      return {*size, {}, type_of(op, kernels.front(), nullptr)};
    const Count count = blocks_along(1, kernels);  // a row of blocks for each tensor
    TensorList pieces = pieces_of_split(op.surroundings().outer, count);
    if (pieces.empty()) pieces = pieces_of_views(op, count);
    if (!pieces.empty())
      return {{element_count(pieces).value()}, {}, type_of(op, kernels.front(), &pieces.front())};
    const TensorList taken = tensors_of(op.surroundings().next, false);
    if (taken.size() == 1 && fits(taken.front(), kernels.front(), count)) {
      op.assume("its result taken from the next op's input");
      return {taken.front().shape, {}, type_of(op, kernels.front(), &taken.front())};
    }
  }
  lack("the profiler did not record its list of tensors");
}

}  // namespace kprof
