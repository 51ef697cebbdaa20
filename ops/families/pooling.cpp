#include <algorithm>

#include "core/text.h"
#include "ops/families/conv_shape.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

/// How many of the tensor's last dimensions are spatial: the digit in "avg_pool2d".
std::size_t spatial_rank(const Operands& op, const Tensor& tensor) {
  const std::size_t rank = op.name()[op.name().find_first_of("123")] - '0';
  require(tensor.rank() > rank, "the input has too few dimensions");
  return rank;
}

/// One value for each axis. A single value stands for all, and none for `usual`.
IntegerList per_axis(const Operands& op, std::string_view name, const IntegerList& usual) {
  IntegerList values = op.integers(name).value_or(usual);
  if (values.empty()) return usual;
  if (values.size() == 1) values.resize(usual.size(), values.front());
  require(values.size() == usual.size() && std::ranges::min(values) >= 0,
          "a size, stride or padding is out of range");
  return values;
}

/// Where the sizes were not recorded, the next op's input is the result if it has the same batch and
/// channels.
Tensor result_from_next_op(Operands& op, const Tensor& input) {
  const Tensor* next = op.next_input();
  const auto leading = static_cast<std::ptrdiff_t>(input.rank() - spatial_rank(op, input));
  if (!next || next->rank() != input.rank() || std::ranges::min(next->shape) < 0 ||
      !std::equal(input.shape.begin(), input.shape.begin() + leading, next->shape.begin())) {
    lack("its sizes were not recorded");
  }
  op.assume("output shape taken from the next op's input");
  return {next->shape, {}, input.dtype};
}

/// With `ceil_mode` a last window that sticks out counts, if it begins inside the input or its left padding.
std::int64_t pooled_size(std::int64_t input, const ConvAxis& axis, bool ceil_mode) {
  require(axis.kernel > 0 && axis.stride > 0 && axis.dilation > 0, "a window, stride or dilation is zero");
  const std::int64_t size = output_size((Count(input) + (ceil_mode ? axis.stride - 1 : 0)).value(), axis);
  return ceil_mode && size > 0 && (Count(size) - 1) * axis.stride >= Count(input) + axis.pad ? size - 1
                                                                                             : size;
}

Cost pool(Operands& op) {
  const Tensor input = op.tensor("self");
  const std::size_t rank = spatial_rank(op, input);
  if (!op.integers("kernel_size"))
    return streaming_cost(input, result_from_next_op(op, input), element_count(input.shape), bytes_of(input));

  const IntegerList kernel = per_axis(op, "kernel_size", IntegerList(rank, 1));
  const IntegerList stride = per_axis(op, "stride", kernel);
  const IntegerList pad = per_axis(op, "padding", IntegerList(rank, 0));
  const IntegerList dilation = per_axis(op, "dilation", IntegerList(rank, 1));
  Tensor output{input.shape, {}, input.dtype};
  Tensor read = input;
  for (std::size_t i = 0, dim = input.rank() - rank; i < rank; ++i, ++dim) {
    const ConvAxis axis{kernel[i], stride[i], pad[i], dilation[i]};
    output.shape[dim] = pooled_size(input.shape[dim], axis, op.integer("ceil_mode") == 1);
    require(output.shape[dim] > 0, "the window is larger than the padded input");
    read.shape[dim] = positions_read(input.shape[dim], output.shape[dim], axis);
  }
  return streaming_cost(input, output, element_count(output.shape) * element_count(kernel), bytes_of(read));
}

/// The input with the spatial sizes that `output_size` gives.
Tensor resized(Operands& op, const Tensor& input) {
  const std::size_t rank = spatial_rank(op, input);
  if (!op.integers("output_size")) return result_from_next_op(op, input);
  Tensor output{input.shape, {}, input.dtype};
  std::ranges::copy(per_axis(op, "output_size", IntegerList(rank, 1)),
                    output.shape.end() - static_cast<std::ptrdiff_t>(rank));
  return output;
}

/// The windows cover the input once, give or take their overlap.
Cost adaptive_pool(Operands& op) {
  const Tensor input = op.tensor("self");
  return streaming_cost(input, resized(op, input), element_count(input.shape), bytes_of(input));
}

Cost pool_backward(Operands& op) {
  const Tensor gradient = op.tensor("grad");
  const Tensor input = op.tensor("self");
  if (!op.integers("kernel_size"))
    return streaming_cost(gradient, input, element_count(input.shape), bytes_of(gradient));
  const Count window = element_count(per_axis(op, "kernel_size", IntegerList(spatial_rank(op, input), 1)));
  return streaming_cost(gradient, input, element_count(gradient.shape) * window, bytes_of(gradient));
}

/// The input elements that each output is made from.
Count taps_of(const Operands& op, const Tensor& tensor) {
  if (contains(op.name(), "nearest")) return 1;
  return contains(op.name(), "cubic") ? 16 : 1 << spatial_rank(op, tensor);
}

Cost upsample(Operands& op) {
  const Tensor input = op.tensor("self");
  const Tensor output = resized(op, input);
  const Count taps = element_count(output.shape) * taps_of(op, input);
  if (contains(op.name(), "_aa")) return streaming_cost(input, output, taps, bytes_of(input));  // antialiased
  return streaming_cost(input, output, taps, std::min(bytes_of(input), taps * size_of(input.dtype)));
}

Cost upsample_backward(Operands& op) {
  const Tensor gradient = op.tensor("grad");
  const std::optional<IntegerList> shape = op.integers("input_size");
  if (!shape || shape->empty() || std::ranges::min(*shape) < 0) lack("the input's size was not recorded");
  return streaming_cost(gradient, {*shape, {}, gradient.dtype},
                        element_count(gradient.shape) * taps_of(op, gradient), bytes_of(gradient));
}

/// The grid is [batch, output sizes..., coordinates].
Cost sample_grid(Operands& op) {
  const Tensor input = op.tensor("self");
  const Tensor grid = op.tensor("grid");
  require(input.rank() >= 4 && grid.rank() == input.rank(), "the ranks of the input and the grid do not fit");
  Tensor output{{input.shape[0], input.shape[1]}, {}, input.dtype};
  output.shape.insert(output.shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
  op.bound_from_above("which elements are read is data");
  const Count taps = element_count(output.shape) * taps_of(op, input);
  if (!op.takes("grad")) return streaming_cost(input, output, taps, bytes_of(input) + bytes_of(grid));
  return streaming_cost(input, input, taps, bytes_of(op.named_tensors()) + dense_bytes(grid));
}

// Each name has its number of spatial dimensions in it.
// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
     "max_pool", pool, "self kernel_size stride padding dilation ceil_mode"},
    {"avg_pool1d avg_pool2d avg_pool3d", "avg_pool", pool, "self kernel_size stride padding ceil_mode"},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", "avg_pool", adaptive_pool, "self output_size",
     composite},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d", "avg_pool", adaptive_pool, "self output_size"},
    {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", "max_pool", adaptive_pool, "self output_size"},
    {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward", "max_pool", pool_backward, "grad self kernel_size"},
    {"avg_pool2d_backward avg_pool3d_backward", "avg_pool", pool_backward, "grad self kernel_size"},
    {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward", "max_pool", pool_backward, "grad self"},
    {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_avg_pool3d_backward", "avg_pool",
     pool_backward, "grad self"},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
     "_upsample_bilinear2d_aa _upsample_bicubic2d_aa", "upsample", upsample, "self output_size"},
    {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
     "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward "
     "upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward upsample_bicubic2d_backward "
     "_upsample_bilinear2d_aa_backward _upsample_bicubic2d_aa_backward", "upsample", upsample_backward, "grad _ input_size"},
    {"grid_sampler_2d grid_sampler_3d", "grid_sample", sample_grid, "self grid"},
    {"grid_sampler_2d_backward grid_sampler_3d_backward", "grid_sample", sample_grid, "grad self grid"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> pooling_ops() { return ops; }

}  // namespace kprof
