
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

enum class Kind : std::uint8_t { none, boolean, integer, floating, complex };

Kind kind_of(Dtype dtype) {
  if (dtype == Dtype::unknown) return Kind::none;
  if (dtype == Dtype::boolean) return Kind::boolean;
  if (dtype <= Dtype::i64) return Kind::integer;
  return dtype <= Dtype::f64 ? Kind::floating : Kind::complex;
}

Dtype promote(Dtype a, Dtype b) {
  if (b < a) std::swap(a, b);
  if (a == Dtype::u8 && b == Dtype::i8) return Dtype::i16;
  if (a == Dtype::f16 && b == Dtype::bf16) return Dtype::f32;
  return a == Dtype::f64 && kind_of(b) == Kind::complex ? Dtype::c128 : b;
}

/// Traces show a Python number as a tensor without dimensions, of the widest type. It is not in memory.
bool is_wrapped_number(const Tensor& tensor) {
  return tensor.rank() == 0 &&
         (tensor.dtype == Dtype::f64 || tensor.dtype == Dtype::i64 || tensor.dtype == Dtype::c128);
}

/// PyTorch's result type for operands of these types. Operands without dimensions count only if they are of a
/// higher kind: bool, integer, floating, complex.
Dtype promoted_dtype(const TensorList& operands) {
  Dtype with_dimensions = Dtype::unknown;
  Dtype scalars = Dtype::unknown;
  for (const Tensor& operand : operands) {
    Dtype& joined = operand.rank() > 0 ? with_dimensions : scalars;
    const bool is_python_float =
        operands.size() > 1 && is_wrapped_number(operand) && operand.dtype == Dtype::f64;
    joined = promote(joined, is_python_float ? Dtype::f32 : operand.dtype);
  }
  return kind_of(scalars) > kind_of(with_dimensions) ? scalars : with_dimensions;
}

enum class Result : std::uint8_t { promoted, floating, boolean };

/// The tensors that the signature names are broadcast against each other.
template <Result result>
Cost map(Operands& op) {
  TensorList inputs = op.named_tensors();
  if (inputs.empty()) inputs.push_back(op.tensor_or_scalar("self"));
  Tensor output;
  Count read;
  for (const Tensor& input : inputs) {
    const std::optional<Shape> shape = broadcast(output.shape, input.shape);
    require(shape.has_value(), "the operands do not broadcast");
    output.shape = *shape;
    if (&input == &inputs.front() || !is_wrapped_number(input)) read += bytes_of(input);
  }
  const Dtype computed = promoted_dtype(inputs);
  output.dtype = result == Result::boolean ? Dtype::boolean : computed;
  if (result == Result::floating && !is_floating(computed) && op.text("rounding").empty())
    output.dtype = Dtype::f32;
  output.dtype = op.result_dtype(is_in_place(op.name()) ? inputs.front().dtype : output.dtype);
  return streaming_cost({output.shape, {}, computed}, output, element_count(output.shape), read);
}

constexpr auto same = map<Result::promoted>;
constexpr auto real = map<Result::floating>;
constexpr auto test = map<Result::boolean>;

/// The weight has one slope for each channel, or one for all.
Cost prelu(Operands& op) {
  const Tensor input = op.tensor("self");
  return streaming_cost(input, input, element_count(input.shape),
                        bytes_of(input) + bytes_of_each(op, "weight grad"));
}

/// One half of the input gates the other.
Cost glu(Operands& op) {
  const Tensor input = op.tensor("self");
  Tensor output = input;
  require(input.rank() > 0, "the input has no dimensions");
  if (!op.takes("grad")) output.shape[axis_argument(op, input, -1)] /= 2;
  return streaming_cost(input, output, element_count(output.shape),
                        bytes_of(input) + bytes_of_each(op, "grad"));
}

/// Unless the reduction is none (0), only a sum has to be written.
Cost loss(Operands& op) {
  const Tensor input = op.tensor_or_scalar("self");
  const Tensor output =
      op.integer("reduction") == 0 || op.text("reduction") == "none" ? input : Tensor{{}, {}, input.dtype};
  return streaming_cost(input, output, element_count(input.shape), bytes_of(op.named_tensors()));
}

Cost random_fill(Operands& op) {
  const Tensor output = op.tensor_or_scalar("self");
  return streaming_cost(output, output, element_count(output.shape), bytes_of_each(op, "p"));
}

Cost permutation(Operands& op) {
  const std::optional<std::int64_t> size = op.integer("n");
  if (!size || *size < 0) lack("the size was not recorded");
  const Tensor output{{*size}, {}, op.result_dtype(Dtype::i64)};
  return streaming_cost(output, output, *size, 0);
}

// Masks that are saved for the backward pass are left unnamed, so they are not counted.
// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"abs absolute neg negative sign sgn ceil floor trunc fix frac square conj_physical bitwise_not invert "
     "silu mish hardswish hardsigmoid log_sigmoid_forward", "", same, "self"},
    {"sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh "
     "atanh sinc sigmoid erf erfc erfinv lgamma digamma i0 deg2rad rad2deg angle", "", real, "self"},
    {"logit mvlgamma", "", real, "self _"},
    {"polygamma", "", real, "_ self"},
    {"round gelu", "", same, "self _ | self"},
    {"leaky_relu hardshrink softshrink celu", "", same, "self _"},
    {"threshold hardtanh softplus", "", same, "self _ _"},
    {"elu nan_to_num", "", same, "self _ _ _"},
    {"rrelu_with_noise", "rrelu", same, "self _ _ _ _ _"},
    {"relu relu6 selu rrelu logsigmoid log_sigmoid softsign tanhshrink", "", same, "self", composite},
    {"prelu _prelu_kernel", "prelu", prelu, "self weight"},
    {"glu", "", glu, "self dim"},

    {"add sub subtract rsub", "", same, "self other _"},
    {"mul multiply pow remainder fmod mod floor_divide floordiv maximum minimum fmax fmin clamp_min clamp_max copysign "
     "heaviside gcd lcm bitwise_and bitwise_or bitwise_xor and or xor bitwise_left_shift bitwise_right_shift lshift rshift",
     "", same, "self other"},
    {"div divide true_divide truediv", "div", real, "self other | self other rounding"},
    {"atan2 hypot xlogy logaddexp logaddexp2 nextafter", "", real, "self other"},
    {"eq ne lt le gt ge greater less greater_equal less_equal not_equal logical_and logical_or logical_xor", "", test,
     "self other"},
    {"logical_not isnan isinf isfinite isposinf isneginf signbit", "", test, "self"},
    {"clamp clip lerp", "", same, "self other third"},
    {"addcmul addcdiv", "", same, "self other third _"},
    {"where _s_where", "where", same, "mask self other"},
    {"masked_fill", "", same, "self mask _"},

    {"dropout alpha_dropout feature_dropout dropout1d dropout2d dropout3d", "dropout", same, "self _ _", composite},
    {"native_dropout _fused_dropout", "dropout", same, "self _ _"},
    {"native_dropout_backward _masked_scale", "dropout", same, "self _ _"},
    {"uniform normal random exponential geometric cauchy log_normal", "", random_fill, "self"},
    {"bernoulli", "", random_fill, "self p _"},
    {"_amp_update_scale", "", same, "self ..."},
    {"randperm", "", permutation, "n | n _"},

    {"mse_loss l1_loss", "", loss, "self target reduction"},
    {"smooth_l1_loss huber_loss", "", loss, "self target reduction _"},
    {"binary_cross_entropy", "", loss, "self target weight reduction"},

    {"sigmoid_backward tanh_backward silu_backward mish_backward hardswish_backward hardsigmoid_backward", "", same,
     "grad self"},
    {"threshold_backward logit_backward hardshrink_backward softshrink_backward log_sigmoid_backward", "",
     same, "grad self _"},
    {"gelu_backward", "", same, "grad self _ | grad self"},
    {"hardtanh_backward leaky_relu_backward softplus_backward", "", same, "grad self _ _"},
    {"elu_backward", "", same, "grad _ _ _ _ self"},
    {"prelu_backward _prelu_kernel_backward", "prelu", prelu, "grad self weight"},
    {"glu_backward", "", glu, "grad self dim"},
    {"mse_loss_backward l1_loss_backward", "", same, "grad self target _"},
    {"smooth_l1_loss_backward huber_loss_backward", "", same, "grad self target _ _"},
    {"binary_cross_entropy_backward", "", same, "grad self target weight _"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> pointwise_ops() { return ops; }

}  // namespace kprof
