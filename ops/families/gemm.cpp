#include "ops/families/tables.h"
#include "ops/operands.h"
#include "ops/params.h"

namespace kprof {
namespace {

/// `batch` products of an m-by-k and a k-by-n matrix.
struct Product {
  Count batch = 1;
  Count m = 1;
  Count n = 1;
  Count k = 1;
  bool a_transposed = false;
  bool b_transposed = false;
  Shape output;

  Count outputs() const { return batch * m * n; }
};

/// Is the matrix in the last two dimensions stored by columns?
bool is_transposed(const Tensor& tensor) {
  if (tensor.rank() < 2 || !tensor.has_strides()) return false;
  const std::size_t rows = tensor.rank() - 2;
  return tensor.strides[rows] == 1 && tensor.strides[rows + 1] > 1 && tensor.shape[rows] > 1 &&
         tensor.shape[rows + 1] > 1;
}

Dims batch_dims(const Tensor& tensor) {
  return Dims(tensor.shape).first(std::max<std::size_t>(tensor.rank(), 2) - 2);
}

/// torch.matmul's rules, which cover mm, bmm, mv and dot: a vector is a row on the left and a column on the
/// right, and leading dimensions broadcast.
Product product_of(const Tensor& a, const Tensor& b) {
  require(a.rank() >= 1 && b.rank() >= 1, "an operand has no dimensions");
  Product product{.m = a.rank() == 1 ? 1 : a.shape[a.rank() - 2],
                  .n = b.rank() == 1 ? 1 : b.shape.back(),
                  .k = a.shape.back(),
                  .a_transposed = is_transposed(a),
                  .b_transposed = is_transposed(b)};
  require(product.k == b.shape[b.rank() == 1 ? 0 : b.rank() - 2], "the inner dimensions differ");
  const std::optional<Shape> batch = broadcast(batch_dims(a), batch_dims(b));
  require(batch.has_value(), "the batch dimensions do not broadcast");
  product.output = *batch;
  if (a.rank() > 1) product.output.push_back(product.m.value());
  if (b.rank() > 1) product.output.push_back(product.n.value());
  // Matrices that share one right-hand side run as a single tall one.
  (b.rank() <= 2 ? product.m : product.batch) *= element_count(*batch);
  return product;
}

Cost cost_of(const Product& product, Dtype dtype, Count bytes) {
  Params params;
  params.add("batch", product.batch, 1).add("m", product.m).add("n", product.n).add("k", product.k);
  params.flag("ta", product.a_transposed).flag("tb", product.b_transposed);
  const Count flops = 2 * product.outputs() * product.k;
  const Count operands = product.batch * (product.m + product.n) * product.k;
  return {.work = {flops, bytes},
          .params = params.finish(dtype),
          .dtype = dtype,
          .output = shape_text(product.output),
          .backward = Work{flops, (operands + product.outputs()) * size_of(dtype)}};
}

/// With beta = 0 the addend is not read.
Count addend_bytes(Operands& op) { return op.real("beta") == 0.0 ? 0 : bytes_of(op.optional_tensor("bias")); }

Cost general_product(Operands& op, Dtype (*result_of)(Dtype)) {
  // Python also takes addmm(bias, beta, alpha, mat1, mat2).
  const TensorList given = op.is_python_call() && op.real("mat1") ? op.all_tensors() : TensorList();
  const Tensor a = given.size() == 3 ? given[1] : op.tensor("mat1");
  const Tensor b = given.size() == 3 ? given[2] : op.tensor("mat2");
  const Product product = product_of(a, b);
  const Count written = product.outputs() * size_of(op.result_dtype(result_of(a.dtype)));
  return cost_of(product, a.dtype, bytes_of(a) + bytes_of(b) + addend_bytes(op) + written);
}

Cost matmul(Operands& op) {
  return general_product(op, [](Dtype input) { return input; });
}

Cost int_mm(Operands& op) {
  return general_product(op, [](Dtype) { return Dtype::i32; });
}

/// The products of a batch are summed into one matrix.
Cost addbmm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  Product product = product_of(a, b);
  product.output = {product.m.value(), product.n.value()};
  const Count written = product.m * product.n * size_of(op.result_dtype(a.dtype));
  return cost_of(product, a.dtype, bytes_of(a) + bytes_of(b) + addend_bytes(op) + written);
}

Cost outer_product(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  Product product{.m = element_count(a.shape), .n = element_count(b.shape)};
  product.output = {product.m.value(), product.n.value()};
  const Count written = product.outputs() * size_of(op.result_dtype(a.dtype));
  return cost_of(product, a.dtype, bytes_of(a) + bytes_of(b) + addend_bytes(op) + written);
}

/// The weight is [n, k]. In a weight-only quantised product it has a narrower type, and scales.
Cost linear(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor weight = op.tensor("weight");
  require(weight.rank() == 1 || weight.rank() == 2, "the weight is no matrix");
  Product product = product_of(input, {Shape(weight.shape.rbegin(), weight.shape.rend())});
  product.b_transposed = weight.rank() == 2 && !is_transposed(weight);
  const Count read =
      bytes_of(input) + bytes_of(weight) + addend_bytes(op) + bytes_of(op.optional_tensor("scales"));
  return cost_of(product, input.dtype, read + product.outputs() * size_of(op.result_dtype(input.dtype)));
}

/// The packing of 4-bit weights differs between versions, but the scales are always [groups, n, 2].
Cost int4_linear(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor scales = op.tensor("scales");
  require(input.rank() == 2 && scales.rank() == 3,
          "the input is no matrix, or the scales are not [groups, n, 2]");
  Product product = product_of(input, {{input.shape[1], scales.shape[1]}});
  product.b_transposed = true;
  const Count read = bytes_of(input) + (product.n * product.k).value() / 2 + bytes_of(scales);
  return cost_of(product, input.dtype, read + product.outputs() * size_of(input.dtype));
}

Cost scaled_mm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  Product product = product_of(a, b);
  if (a.dtype == Dtype::f4x2) product.k *= 2;
  Count read = bytes_of(a) + bytes_of(b) + addend_bytes(op);
  for (const std::string_view scale : {"scale_a", "scale_b"}) read += bytes_of(op.optional_tensor(scale));
  Dtype result = op.result_dtype(Dtype::unknown);
  if (result == Dtype::unknown) {
    result = op.is_none("out_dtype") ? a.dtype : Dtype::bf16;
    if (!op.is_none("out_dtype")) op.assume("result type not recorded, taken as bf16");
  }
  return cost_of(product, a.dtype, read + product.outputs() * size_of(result));
}

/// Each group has its own matrices. A 2-d operand holds all groups' side by side, cut at offsets that are
/// data.
Cost grouped_mm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  require(a.rank() >= 2 && a.rank() <= 3 && b.rank() >= 2 && b.rank() <= 3, "an operand is not 2-d or 3-d");
  const auto matrix = [](const Tensor& tensor) {
    return Tensor{{tensor.shape.end() - 2, tensor.shape.end()}};
  };
  const bool is_ragged = a.rank() == 2 || b.rank() == 2;
  Product product = is_ragged ? product_of(matrix(a), matrix(b)) : product_of(a, b);
  product.a_transposed = is_transposed(a);
  product.b_transposed = is_transposed(b);
  Count read = bytes_of(a) + bytes_of(b) + addend_bytes(op);
  for (const std::string_view name : {"scale_a", "scale_b", "offsets"})
    read += bytes_of(op.optional_tensor(name));
  if (is_ragged) op.bound_from_above("the groups' sizes are data");
  if (a.rank() == 2 && b.rank() == 2)
    product.output.insert(product.output.begin(), element_count(op.tensor("offsets").shape).value());
  const Dtype result = op.result_dtype(size_of(a.dtype) == 1 ? Dtype::bf16 : a.dtype);
  return cost_of(product, a.dtype, read + bytes_of(product.output, result));
}

constexpr std::string_view plain = "mat1 mat2 | mat1 mat2 out_dtype";
constexpr std::string_view with_addend = "bias mat1 mat2 beta alpha | bias mat1 mat2 out_dtype beta alpha";

constexpr auto ops = std::to_array<OpSpec>({
    {"mm", "mm", matmul, plain},
    {"bmm", "bmm", matmul, plain},
    {"matmul linalg_matmul", "matmul", matmul, plain},
    {"mv", "mv", matmul, plain},
    {"dot vdot", "dot", matmul, plain},
    {"addmm", "addmm", matmul, with_addend},
    {"_addmm_activation", "addmm", matmul, "bias mat1 mat2 beta alpha _"},
    {"baddbmm", "baddbmm", matmul, with_addend},
    {"addmv", "addmv", matmul, with_addend},
    {"addbmm", "addbmm", addbmm, with_addend},
    {"addr", "addr", outer_product, with_addend},
    {"linear mkldnn_linear", "linear", linear, "input weight bias"},
    {"_int_mm", "int_mm", int_mm, plain},
    {"_weight_int8pack_mm", "linear", linear, "input weight scales"},
    {"_mixed_dtypes_linear", "linear"},
    {"_weight_int4pack_mm _weight_int4pack_mm_for_cpu", "linear", int4_linear, "input _ _ scales"},
    {"_scaled_mm", "scaled_mm", scaled_mm, "mat1 mat2 scale_a scale_b bias _ out_dtype _"},
    {"_scaled_mm_v2", "scaled_mm", scaled_mm, "mat1 mat2 scale_a _ _ scale_b _ _ bias out_dtype _ _"},
    {"_grouped_mm", "grouped_mm", grouped_mm, "mat1 mat2 offsets bias out_dtype"},
    {"_scaled_grouped_mm", "grouped_mm", grouped_mm, "mat1 mat2 scale_a scale_b offsets bias _ out_dtype _"},
});

}  // namespace

std::span<const OpSpec> gemm_ops() { return ops; }

}  // namespace kprof
