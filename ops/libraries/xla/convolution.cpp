#include <algorithm>
#include <utility>

#include "core/hlo_arguments.h"
#include "ops/libraries/xla/products.h"

// cuDNN's calls describe the forward convolution, whichever pass they run. XLA's own instruction spells each
// gradient as another forward convolution, which this turns back, so that the two count alike:
//
//     of the input     the output's gradient, spread out by the stride, with the weights as the window
//     of the weights   the input, with batch and channels swapped, and the output's gradient as the window

namespace kprof::xla {
namespace {

using Pass = Conv::Pass;

struct Axis {
  std::int64_t input = 0;
  std::int64_t output = 0;
  ConvAxis window;
  std::int64_t spread = 1;  ///< XLA's base dilation: the input has so many places for each element.

  /// XLA's CPU backend runs the groups of a weight's gradient along an axis, on which each meets only itself.
  bool only_parts_groups() const {
    return spread > 1 && window == ConvAxis{spread, spread - 1} && input == spread && output == spread;
  }

  /// The holes of a spread input are no work.
  Count taps() const {
    if (only_parts_groups()) return spread;
    if (spread == 1) return Count(output) * window.kernel;
    return Count(input) * (input > 1 ? std::min(window.kernel, output) : window.kernel);
  }
};

struct Convolution {
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  std::int64_t filters = 1;
  std::int64_t groups = 1;
  std::vector<Axis> axes;
  Count flops;
  bool has_channels_last = false;
  Pass pass = Pass::forward;
};

Pass pass_of_library(std::string_view op) {
  if (op == "__cudnn$convBackwardInput") return Pass::input_gradient;
  return op == "__cudnn$convBackwardFilter" ? Pass::weight_gradient : Pass::forward;
}

/// The value of a window's attribute along one axis.
std::int64_t along(const Node& node, std::string_view name, std::size_t axis) {
  require(axis < node.integers(name).size(), "the window has too few dimensions");
  return node.integers(name)[axis];
}

Convolution as_written(const Node& node) {
  const Pass pass = pass_of_library(node.op);
  const Tensor& first = node.operand(0).result();
  const Tensor& second = node.operand(1).result();
  const Tensor& input = pass == Pass::input_gradient ? node.result() : first;
  const Tensor& weights = pass == Pass::weight_gradient ? node.result() : second;
  const Tensor& gradient = pass == Pass::input_gradient ? first : second;
  const Tensor& output = pass == Pass::forward ? node.result() : gradient;
  const Dims in = node.integers("input_dimensions");
  const Dims taps = node.integers("kernel_dimensions");
  const Dims out = node.integers("output_dimensions");
  require(in.size() >= 2 && in.size() == out.size() && in.size() == taps.size(),
          "the ranks of the tensors differ");

  Convolution conv{.batch = size_at(output, out[0]),
                   .channels = size_at(input, in[1]),
                   .filters = size_at(output, out[1]),
                   .groups = std::max<std::int64_t>(
                       {node.integer("feature_group_count"), node.integer("batch_group_count"), 1}),
                   .has_channels_last = stride_at(input, in[1]) == 1,
                   .pass = pass};
  Count window = 1;
  for (std::size_t i = 0; i + 2 < in.size(); ++i) {
    const Axis& axis =
        conv.axes.emplace_back(Axis{size_at(input, in[i + 2]),
                                    size_at(output, out[i + 2]),
                                    {size_at(weights, taps[i + 2]), along(node, "stride", i),
                                     along(node, "padding_low", i), along(node, "window_dilation", i)},
                                    along(node, "base_dilation", i)});
    require(std::min({axis.window.kernel, axis.window.stride, axis.window.dilation, axis.spread}) >= 1,
            "a window's size, stride or dilation is out of range");
    window *= axis.window.kernel;
  }
  conv.flops = 2 * Count(conv.batch) * (element_count(weights.shape).value() / window.value());
  for (const Axis& axis : conv.axes) conv.flops *= axis.taps();
  return conv;
}

bool is_spread(const Axis& axis) { return axis.spread > 1; }

/// A weight's gradient has a larger window than result, and the input's has no stride. The gradients of a
/// transposed convolution stay as they are written.
Pass pass_spelled_by(const Convolution& conv) {
  Count window = 1;
  Count positions = 1;
  for (const Axis& axis : conv.axes) {
    window *= axis.window.kernel;
    positions *= axis.output;
  }
  if (window > positions)
    return std::ranges::any_of(conv.axes, is_spread) ? Pass::forward : Pass::weight_gradient;
  const auto has_stride = [](const Axis& axis) { return axis.window.stride > 1 || axis.only_parts_groups(); };
  return std::ranges::any_of(conv.axes, has_stride) ? Pass::forward : Pass::input_gradient;
}

std::int64_t opposite_padding(const ConvAxis& window) { return (window.reach() - 1 - window.pad).value(); }

void turn_back_input_gradient(Convolution& conv) {
  std::swap(conv.channels, conv.filters);
  for (Axis& axis : conv.axes) {
    const std::int64_t per_tap = conv.flops == 0 ? 0 : conv.flops.value() / axis.taps().value();
    axis = {axis.output,
            axis.input,
            {axis.window.kernel, axis.spread, opposite_padding(axis.window), axis.window.dilation}};
    conv.flops = per_tap * axis.taps();
  }
  conv.pass = Pass::input_gradient;
}

void turn_back_weight_gradient(Convolution& conv, std::int64_t feature_groups) {
  conv.channels /= std::max<std::int64_t>(feature_groups, 1);
  conv.batch = std::exchange(conv.channels, (Count(conv.batch) * conv.groups).value());
  for (Axis& axis : conv.axes) {
    std::swap(axis.output, axis.window.kernel);
    std::swap(axis.window.stride, axis.window.dilation);
  }
  conv.pass = Pass::weight_gradient;
}

Problem problem_of(const Convolution& conv) {
  constexpr std::size_t most_axes = 3;
  if (conv.axes.size() > most_axes || std::ranges::any_of(conv.axes, &Axis::only_parts_groups))
    return Generic();
  Conv problem{.batch = conv.batch,
               .channels = conv.channels,
               .filters = conv.filters,
               .groups = conv.groups,
               .transposed = std::ranges::any_of(conv.axes, is_spread),
               .pass = conv.pass,
               .layout = conv.has_channels_last ? Conv::Layout::channels_last : Conv::Layout::channels_first};
  for (std::size_t missing = conv.axes.size(); missing < 2; ++missing) {
    problem.image.push_back(1);
    problem.axes.emplace_back();
  }
  for (const auto& [input, output, window, spread] : conv.axes) {
    problem.image.push_back(input);
    problem.axes.push_back(problem.transposed
                               ? ConvAxis{window.kernel, spread, opposite_padding(window), window.dilation}
                               : window);
  }
  return problem;
}

}  // namespace

bool is_convolution(std::string_view op) {
  return is_among(
      op,
      "convolution __cudnn$convForward __cudnn$convForwardGraph __cudnn$convBiasActivationForward "
      "__cudnn$convBackwardInput __cudnn$convBackwardFilter");
}

Cost cost_of_convolution(const Node& convolution, const Operands& op) {
  Convolution conv = as_written(convolution);
  if (conv.pass == Pass::forward && hlo_direction(op.arguments()) == "backward") {
    const Pass pass = pass_spelled_by(conv);
    if (pass == Pass::input_gradient) turn_back_input_gradient(conv);
    if (pass == Pass::weight_gradient)
      turn_back_weight_gradient(conv, convolution.integer("feature_group_count"));
  }
  Cost cost{
      {conv.flops, 0}, problem_of(conv), convolution.operand(0).result().dtype, convolution.result().shape};
  if (auto* generic = std::get_if<Generic>(&cost.problem))
    generic->params = {{"input", convolution.operand(0).result().shape},
                       {"weight", convolution.operand(1).result().shape}};
  return cost;
}

Count elements_convolved(const Node& convolution) {
  const Convolution conv = as_written(convolution);
  std::int64_t elements = convolution.operand(0).elements().value();
  for (const Axis& axis : conv.axes) {
    if (conv.pass != Pass::input_gradient && !is_spread(axis) && elements > 0)
      elements = elements / axis.input * positions_read(axis.input, axis.output, axis.window);
  }
  return elements;
}

}  // namespace kprof::xla
