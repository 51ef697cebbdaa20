#include <algorithm>

#include "ops/families/conv_shape.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

using Pass = Conv::Pass;

/// Tensors are [batch, channels, spatial...]. The weight is [out, in / groups, kernel...], or
/// [in, out / groups, kernel...] when transposed.
struct Convolution {
  Tensor input;
  Tensor weight;
  Shape output;
  std::vector<ConvAxis> axes;
  std::int64_t groups = 1;
  bool transposed = false;

  std::size_t spatial_rank() const { return weight.rank() - 2; }
  std::int64_t output_channels() const {
    return transposed ? (Count(weight.shape[1]) * groups).value() : weight.shape[0];
  }

  Count flops() const {
    const Dims positions = Dims(transposed ? input.shape : output).subspan(2);
    return 2 * Count(input.shape[0]) * element_count(positions) * element_count(weight.shape);
  }

  Count input_bytes_read() const {
    Tensor read = input;
    for (std::size_t i = 0; i < axes.size() && !transposed; ++i) {
      read.shape[i + 2] = positions_read(input.shape[i + 2], output[i + 2], axes[i]);
    }
    return bytes_of(read);
  }
};

/// Gives a tensor without a batch dimension a batch of one.
Tensor batched(Tensor tensor, std::size_t rank) {
  if (tensor.rank() + 1 == rank) {
    if (tensor.has_strides()) tensor.strides.insert(tensor.strides.begin(), 0);
    tensor.shape.insert(tensor.shape.begin(), 1);
  }
  require(tensor.rank() == rank, "the ranks of the tensors differ");
  return tensor;
}

/// Groups follow from the channels, except when transposed.
Convolution convolution_of(Operands& op, const Tensor& input, const Tensor& weight, bool transposed) {
  require(weight.rank() >= 3 && weight.rank() <= 5, "the weight has not 1 to 3 spatial dimensions");
  require(element_count(weight.shape) > 0, "the weight is empty");
  Convolution conv{.input = batched(input, weight.rank()), .weight = weight, .transposed = transposed};
  const std::int64_t channels = conv.input.shape[1];
  require(transposed ? channels == weight.shape[0] : channels > 0 && channels % weight.shape[1] == 0,
          "the channels of the input and the weight differ");
  // An op without groups of its own runs one group of the op around it.
  if (!transposed) conv.groups = channels / weight.shape[1];
  if (transposed && op.takes("groups")) conv.groups = op.integer("groups", 1).value_or(1);
  require(conv.groups >= 1, "the groups are not positive");
  return conv;
}

/// One value for each axis. A single value stands for all.
std::optional<IntegerList> per_axis(Operands& op, std::string_view name, std::int64_t usual,
                                    std::size_t rank) {
  std::optional<IntegerList> values = op.integers(name, usual);
  if (!values) return std::nullopt;
  if (values->size() <= 1) values->assign(rank, values->empty() ? usual : values->front());
  require(values->size() == rank, "a stride, padding or dilation has the wrong length");
  require(std::ranges::min(*values) >= usual, "a stride, padding or dilation is out of range");
  return values;
}

/// Says whether they were recorded.
bool read_axes(Operands& op, Convolution& conv) {
  const std::size_t rank = conv.spatial_rank();
  const auto stride = per_axis(op, "stride", 1, rank);
  const auto dilation = per_axis(op, "dilation", 1, rank);
  const auto pad = op.text("padding").empty() ? per_axis(op, "padding", 0, rank) : IntegerList(rank);
  if (!stride || !dilation || !pad) return false;
  for (std::size_t i = 0; i < rank; ++i) {
    ConvAxis& axis =
        conv.axes.emplace_back(ConvAxis{conv.weight.shape[i + 2], (*stride)[i], (*pad)[i], (*dilation)[i]});
    if (op.text("padding") == "same") axis.pad = axis.reach().value() / 2;
  }
  return true;
}

/// Finds a stride and padding that explain the output's shape, or gives up.
void guess_axes(Convolution& conv) {
  constexpr std::string_view unknown = "stride and padding were not recorded";
  if (conv.output.size() != conv.input.rank() || conv.output[0] != conv.input.shape[0]) lack(unknown);
  if (conv.transposed && conv.output[1] > 0)
    conv.groups = std::max<std::int64_t>(conv.output[1] / conv.weight.shape[1], 1);
  if (conv.output[1] != conv.output_channels()) lack(unknown);
  for (std::size_t dim = 2; dim < conv.output.size(); ++dim) {
    auto [wide, narrow] = std::pair(conv.input.shape[dim], conv.output[dim]);
    if (conv.transposed) std::swap(wide, narrow);
    const std::optional<ConvAxis> axis = guess_axis(wide, narrow, conv.weight.shape[dim]);
    if (!axis) lack(unknown);
    conv.axes.push_back(*axis);
  }
}

Shape output_shape(Operands& op, const Convolution& conv) {
  const auto output_pad = per_axis(op, "output_padding", 0, conv.spatial_rank()).value_or(IntegerList(3));
  Shape shape{conv.input.shape[0], conv.output_channels()};
  for (std::size_t i = 0; i < conv.axes.size(); ++i) {
    const std::int64_t input = conv.input.shape[i + 2];
    if (op.text("padding") == "same") {
      shape.push_back(input);
    } else {
      shape.push_back(conv.transposed ? transposed_output_size(input, conv.axes[i], output_pad[i])
                                      : output_size(input, conv.axes[i]));
    }
    require(shape.back() > 0, "the kernel is larger than the padded input");
  }
  return shape;
}

/// `activations` give the layout.
Conv problem_of(const Convolution& conv, Pass pass, const Tensor& activations) {
  Conv problem{.batch = conv.input.shape[0],
               .channels = conv.input.shape[1],
               .filters = conv.output[1],
               .image = Shape(conv.input.shape.begin() + 2, conv.input.shape.end()),
               .axes = conv.axes,
               .groups = conv.groups,
               .transposed = conv.transposed,
               .pass = pass};
  if (activations.has_strides())
    problem.layout = activations.strides[1] == 1 ? Conv::Layout::channels_last : Conv::Layout::channels_first;
  if (conv.spatial_rank() == 1) {
    problem.image = {1, problem.image[0]};
    problem.axes = {ConvAxis(), problem.axes[0]};
  }
  return problem;
}

Cost forward(Operands& op, bool transposed) {
  Convolution conv = convolution_of(op, op.tensor("input"), op.tensor("weight"), transposed);
  if (read_axes(op, conv)) {
    conv.output = output_shape(op, conv);
  } else {
    if (const Tensor* result = op.next_input()) conv.output = result->shape;
    guess_axes(conv);
    op.assume("output shape taken from the next op's input");
  }
  const Count addends = bytes_of_each(op, "bias residual");
  const Count written = bytes_of(conv.output, op.result_dtype(conv.input.dtype));
  const Work without_addends{conv.flops(), conv.input_bytes_read() + bytes_of(conv.weight) + written};
  return {.work = without_addends + Work{0, addends},
          .problem = problem_of(conv, Pass::forward, conv.input),
          .dtype = conv.input.dtype,
          .output_shape = conv.output,
          .backward = without_addends};
}

/// Where the `transposed` flag was not recorded, the channels can still rule one reading out.
bool is_transposed(Operands& op) {
  if (const auto flag = op.integer("transposed", 0)) return *flag != 0;
  const Tensor input = op.tensor("input");
  const Tensor weight = op.tensor("weight");
  const std::optional<Tensor> gradient = op.optional_tensor("grad_output");
  const Tensor* output = gradient ? &*gradient : op.next_input();
  if (input.rank() < 3 || weight.rank() < 3 || !output || output->rank() != input.rank()) return false;
  const bool grows = output->shape.back() > Count(input.shape.back()) + 1;
  return input.shape[1] == weight.shape[0] && (output->shape[1] != weight.shape[0] || grows);
}

Tensor nearby(Operands& op, std::string_view name, std::string_view sizes, Dtype dtype) {
  if (std::optional<Tensor> tensor = op.nearby_tensor(name)) return std::move(*tensor);
  if (auto shape = op.integers(sizes); shape && !shape->empty() && std::ranges::min(*shape) >= 0)
    return {std::move(*shape), {}, dtype};
  return op.tensor(name);
}

/// An op without an output mask gives one gradient: the weight's if it is told only the weight's size.
Pass backward_pass(Operands& op) {
  if (!op.takes("output_mask")) return op.takes("weight_size") ? Pass::weight_gradient : Pass::input_gradient;
  const IntegerList mask = op.integers("output_mask").value_or(IntegerList());
  if (mask.size() < 2) {
    op.assume("output mask not recorded, both gradients counted");
    return Pass::both_gradients;
  }
  if (mask[0] != 0) return mask[1] != 0 ? Pass::both_gradients : Pass::input_gradient;
  return mask[1] != 0 ? Pass::weight_gradient : Pass::unknown_gradient;
}

Cost gradients(Operands& op, bool transposed) {
  const Pass pass = backward_pass(op);
  const bool of_input = pass == Pass::input_gradient || pass == Pass::both_gradients;
  const bool of_weight = pass == Pass::weight_gradient || pass == Pass::both_gradients;
  const Tensor gradient = op.tensor("grad_output");
  Convolution conv = convolution_of(op, nearby(op, "input", "input_size", gradient.dtype),
                                    nearby(op, "weight", "weight_size", gradient.dtype), transposed);
  const Tensor output = batched(gradient, conv.weight.rank());
  conv.output = output.shape;
  if (!read_axes(op, conv)) {
    guess_axes(conv);
    op.assume("stride and padding taken from the shapes");
  }
  const Work for_input{conv.flops(), bytes_of(conv.weight) + dense_bytes(conv.input)};
  const Work for_weight{conv.flops(), conv.input_bytes_read() + dense_bytes(conv.weight)};
  const Work work =
      Work{0, bytes_of(gradient)} + (of_input ? for_input : Work()) + (of_weight ? for_weight : Work());
  return {.work = work,
          .problem = problem_of(conv, pass, output),
          .dtype = conv.input.dtype,
          .output_shape = of_input ? conv.input.shape : conv.weight.shape,
          .weight_gradient = of_input && of_weight ? std::optional(for_weight) : std::nullopt};
}

Cost convolve(Operands& op, bool transposed) {
  return op.takes("grad_output") ? gradients(op, transposed) : forward(op, transposed);
}

Cost direct(Operands& op) { return convolve(op, false); }
Cost transposed(Operands& op) { return convolve(op, true); }
Cost either(Operands& op) { return convolve(op, is_transposed(op)); }

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"conv1d conv2d conv3d _convolution_mode cudnn_convolution_relu miopen_convolution_relu", "conv", direct,
     "input weight bias stride padding dilation groups"},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", "conv", transposed,
     "input weight bias stride padding output_padding groups dilation"},
    {"convolution _convolution convolution_overrideable", "conv", either,
     "input weight bias stride padding dilation transposed output_padding groups"},
    {"cudnn_convolution", "conv", direct, "input weight padding stride dilation groups _ _ _"},
    {"cudnn_convolution_transpose", "conv", transposed, "input weight padding output_padding stride dilation groups"},
    {"cudnn_convolution_add_relu miopen_convolution_add_relu", "conv", direct,
     "input weight residual _ bias stride padding dilation groups"},
    {"miopen_convolution miopen_depthwise_convolution mkldnn_convolution _mps_convolution", "conv", direct,
     "input weight bias padding stride dilation groups"},
    {"miopen_convolution_transpose", "conv", transposed, "input weight bias padding output_padding stride dilation groups"},
    {"_nnpack_spatial_convolution", "conv", direct, "input weight bias padding stride"},
    {"_conv_depthwise2d conv_depthwise3d thnn_conv_depthwise2d thnn_conv_depthwise2d_forward slow_conv_dilated2d "
     "slow_conv_dilated3d", "conv", direct, "input weight _ bias stride padding dilation"},
    {"thnn_conv2d thnn_conv2d_forward _slow_conv2d_forward slow_conv3d slow_conv3d_forward", "conv", direct,
     "input weight _ bias stride padding"},
    {"slow_conv_transpose2d slow_conv_transpose3d", "conv", transposed,
     "input weight _ bias stride padding output_padding dilation"},

    {"convolution_backward", "conv", either,
     "grad_output input weight _ stride padding dilation transposed output_padding groups output_mask"},
    {"convolution_backward_overrideable", "conv", either,
     "grad_output input weight stride padding dilation transposed output_padding groups output_mask"},
    {"_slow_conv2d_backward thnn_conv2d_backward", "conv", either, "grad_output input weight _ stride padding output_mask"},
    {"_conv_depthwise2d_backward thnn_conv_depthwise2d_backward conv_depthwise3d_backward", "conv", either,
     "grad_output input weight _ stride padding dilation output_mask"},
    {"cudnn_convolution_backward miopen_convolution_backward miopen_depthwise_convolution_backward "
     "mkldnn_convolution_backward", "conv", either,
     "input grad_output weight padding stride dilation groups _ _ _ output_mask |"
     "input grad_output weight padding stride dilation groups _ _ output_mask |"
     "input grad_output weight padding stride dilation groups output_mask"},
    {"cudnn_convolution_transpose_backward miopen_convolution_transpose_backward", "conv", transposed,
     "input grad_output weight padding output_padding stride dilation groups _ _ _ output_mask |"
     "input grad_output weight padding output_padding stride dilation groups _ _ output_mask"},
    {"cudnn_convolution_backward_input miopen_convolution_backward_input miopen_depthwise_convolution_backward_input",
     "conv", direct, "input_size grad_output weight padding stride dilation groups"},
    {"cudnn_convolution_backward_weight miopen_convolution_backward_weight miopen_depthwise_convolution_backward_weight",
     "conv", direct, "weight_size grad_output input padding stride dilation groups"},
    {"cudnn_convolution_transpose_backward_input miopen_convolution_transpose_backward_input", "conv",
     transposed, "grad_output weight padding stride dilation groups"},
    {"cudnn_convolution_transpose_backward_weight miopen_convolution_transpose_backward_weight", "conv",
     transposed, "weight_size grad_output input padding stride dilation groups"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> conv_ops() { return ops; }

}  // namespace kprof
