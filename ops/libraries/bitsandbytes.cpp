#include "ops/libraries/function_operands.h"
#include "ops/libraries/training_tables.h"

// bitsandbytes' ops, and the functions of QLoRA that call its kernels directly.

namespace kprof {
namespace {

Shape stated_shape(const Operands& op) {
  const std::optional<IntegerList> shape = op.integers("shape");
  if (!shape) lack("the shape of the packed weight was not recorded");
  require(!shape->empty() && std::ranges::min(*shape) >= 0, "a size is negative");
  return *shape;
}

/// Scales, code books and the like are all named, and read once.
Cost product_of(Operands& op, std::int64_t n, std::int64_t k, Dtype result) {
  const Tensor input = op.tensor("input");
  const Count rows = rows_of(input.shape);
  require(input.shape.back() == k, "the inner dimensions differ");
  const Tensor output = with_last_size(input, n, op.result_dtype(result));
  return {.work = {2 * rows * n * k, bytes_of(op.named_tensors()) + dense_bytes(output)},
          .problem = Gemm{.m = rows.value(), .n = n, .k = k, .b_transposed = true},
          .dtype = input.dtype,
          .output_shape = output.shape};
}

Cost product_4bit(Operands& op) {
  const Shape shape = stated_shape(op);
  require(shape.size() == 2, "the weight is no matrix");
  return product_of(op, shape[0], shape[1], op.tensor("input").dtype);
}

Cost product_8bit(Operands& op) {
  const Tensor weight = op.tensor("weight");
  require(weight.rank() == 2, "the weight is no matrix");
  Dtype result = op.takes("row_scales") ? requested_dtype(op, Dtype::f16) : Dtype::i32;
  if (const std::optional<Tensor> original = op.optional_tensor("original")) result = original->dtype;
  Cost cost = product_of(op, weight.shape[0], weight.shape[1], result);
  cost.work.bytes = cost.work.bytes - bytes_of(op.optional_tensor("original"));  // only its outliers are read
  return cost;
}

/// In older versions this function quantises its input and launches the product itself.
Cost quantised_linear(Operands& op) {
  const Tensor weight = op.tensor("weight");
  require(weight.rank() == 2, "the weight is no matrix");
  Cost cost = product_of(op, weight.shape[0], weight.shape[1], op.tensor("input").dtype);
  cost.dtype = Dtype::i8;
  return cost;
}

template <Dtype usual = Dtype::unknown>
Cost dequantise(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor result{op.takes("shape") ? stated_shape(op) : input.shape, {}, requested_dtype(op, usual)};
  if (result.dtype == Dtype::unknown) lack("the type of its result was not recorded");
  return streaming_cost(result, result, element_count(result.shape), bytes_of(op.named_tensors()));
}

/// Writes `per_byte` elements to a byte, and an f32 scale for each block or else each row.
template <int per_byte>
Cost quantise(Operands& op) {
  const Tensor input = op.tensor("input");
  const Count elements = element_count(input.shape);
  const auto parts = [&](std::int64_t size) { return (elements + (size - 1)).value() / size; };
  const std::int64_t block = op.integer("block").value_or(0);
  if (op.takes("block") && block <= 0) lack("the size of its blocks was not recorded");
  const Count scales = op.takes("block") ? parts(block) : rows_of(input.shape);
  const Tensor result{
      per_byte == 1 ? input.shape : Shape{parts(per_byte)}, {}, op.takes("block") ? Dtype::u8 : Dtype::i8};
  return streaming_cost(input, result, elements, bytes_of(op.named_tensors()) + scales * size_of(Dtype::f32));
}

/// Quantises by rows, and again by columns.
Cost quantise_twice(Operands& op) {
  Cost cost = quantise<1>(op);
  const Shape shape = op.tensor("input").shape;
  cost.work =
      cost.work + Work{element_count(shape), element_count(shape) + bytes_of({{shape.back()}}, Dtype::f32)};
  return cost;
}

/// Functions whose products are aten ops inside them. Their own kernels unpack each 4-bit weight, in both
/// directions. The state that has the scales is an object, which the profiler drops.
Cost unpack_weights(Operands& op) {
  constexpr int packed_per_scale_byte = 8;  // an f32 for 64 elements, which take 32 bytes
  const Tensor input = floating_tensors(op, 1, 1).front();
  const Count packed =
      bytes_of(filtered(op.all_tensors(), [](const Tensor& tensor) { return tensor.dtype == Dtype::u8; }));
  op.assume("weights taken to have 4 bits, in blocks of 64");
  const Tensor unpacked{{(2 * packed).value()}, {}, input.dtype};
  Cost cost = streaming_cost(unpacked, unpacked, 2 * packed, packed + packed.value() / packed_per_scale_byte);
  cost.backward = cost.work;
  return cost;
}

Cost unpack(Operands& op) {
  Cost cost = unpack_weights(op);
  if (cost.work == Work()) lack("none of its weights is packed in bytes");
  return cost;
}

/// Unsloth's MLP also launches the gated activation, whose backward pass reads and writes three tensors. The
/// gate's weight is the second tensor.
Cost unpack_and_gate(Operands& op) {
  Cost cost = unpack_weights(op);
  const TensorList tensors = filled_tensors(op);
  require(tensors.size() > 1 && tensors[0].rank() > 0, "its input or weights are missing");
  const Count gate = element_count(tensors[1].shape) * (tensors[1].dtype == Dtype::u8 ? 2 : 1);
  const Count elements = rows_of(tensors[0].shape) * (gate.value() / tensors[0].shape.back());
  const Work pass{elements, 3 * elements * size_of(tensors[0].dtype)};
  cost.backward = cost.work + pass + pass;
  cost.work = cost.work + pass;
  return cost;
}

/// Reads the gradient, and reads and writes the parameter, its states and their scales.
Cost update(Operands& op) {
  const Tensor parameter = op.tensor("parameter");
  Count written = element_count(parameter.shape) + element_count(op.tensor("state1").shape);
  if (const std::optional<Tensor> state = op.optional_tensor("state2"))
    written += element_count(state->shape);
  return streaming_cost(parameter, parameter, written,
                        bytes_of(op.named_tensors()) + bytes_of_each(op, "state1 state2 scales1 scales2"));
}

// clang-format off
constexpr auto products = std::to_array<OpSpec>({
    {"bitsandbytes::gemm_4bit", "linear", product_4bit,
     "input weight shape scales _ _ bias small_scales code offset"},
    {"bitsandbytes::gemv_4bit", "linear", product_4bit, "input weight shape scales code _"},
    {"bitsandbytes::int8_linear_matmul", "linear", product_8bit, "input weight"},
    {"bitsandbytes::int8_scaled_mm", "linear", product_8bit,
     "input weight row_scales column_scales bias dtype"},
    {"bitsandbytes::int8_mixed_scaled_mm", "linear", product_8bit,
     "original input weight row_scales column_scales _ bias"},
    {"MatMul8bitLt", "linear", quantised_linear, "input weight _ bias"},
});

constexpr auto quantisers = std::to_array<OpSpec>({
    {"bitsandbytes::quantize_4bit", "quantize", quantise<2>, "input block _ _"},
    {"bitsandbytes::quantize_blockwise", "quantize", quantise<1>, "input code block"},
    {"bitsandbytes::int8_vectorwise_quant", "quantize", quantise<1>, "input _"},
    {"bitsandbytes::int8_double_quant", "quantize", quantise_twice, "input _"},
    {"bitsandbytes::dequantize_4bit", "dequantize", dequantise<>, "input scales _ _ shape dtype"},
    {"bitsandbytes::dequantize_blockwise", "dequantize", dequantise<>, "input scales code _ dtype"},
    {"bitsandbytes::int8_vectorwise_dequant", "dequantize", dequantise<Dtype::f32>, "input scales"},
    {"bitsandbytes::int8_mm_dequant", "dequantize", dequantise<Dtype::f16>,
     "input row_scales column_scales dtype bias"},
    {"MatMul4Bit LoRA_W LoRA_QKV", "dequantize", unpack},
    {"LoRA_MLP", "dequantize", unpack_and_gate},
});

constexpr auto optimizers = std::to_array<OpSpec>({
    {"bitsandbytes::optimizer_update_32bit", "optimizer_update", update,
     "_ grad parameter state1 state2 ..."},
    {"bitsandbytes::optimizer_update_8bit_blockwise", "optimizer_update", update,
     "_ grad parameter state1 state2 _ _ _ _ _ _ _ code1 code2 scales1 scales2 ..."},
});
// clang-format on

}  // namespace

std::span<const OpSpec> bitsandbytes_product_ops() { return products; }
std::span<const OpSpec> bitsandbytes_quantiser_ops() { return quantisers; }
std::span<const OpSpec> bitsandbytes_optimizer_ops() { return optimizers; }

}  // namespace kprof
