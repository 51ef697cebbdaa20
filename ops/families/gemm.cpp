#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

struct Product {
  Gemm gemm;
  Shape output;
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
  Gemm gemm{.m = a.rank() == 1 ? 1 : a.shape[a.rank() - 2],
            .n = b.rank() == 1 ? 1 : b.shape.back(),
            .k = a.shape.back(),
            .a_transposed = is_transposed(a),
            .b_transposed = is_transposed(b)};
  require(gemm.k == b.shape[b.rank() == 1 ? 0 : b.rank() - 2], "the inner dimensions differ");
  if (a.dtype == Dtype::f4x2) gemm.k = (2 * Count(gemm.k)).value();
  const std::optional<Shape> batch = broadcast(batch_dims(a), batch_dims(b));
  require(batch.has_value(), "the batch dimensions do not broadcast");
  Shape output = *batch;
  if (a.rank() > 1) output.push_back(gemm.m);
  if (b.rank() > 1) output.push_back(gemm.n);
  // Matrices that share one right-hand side run as a single tall one.
  std::int64_t& repeated = b.rank() <= 2 ? gemm.m : gemm.batch;
  repeated = (repeated * element_count(*batch)).value();
  return {gemm, output};
}

/// Its inputs are of `dtype`, and it writes its output as `result`.
Cost cost_of(const Product& product, Dtype dtype, Count read, Dtype result) {
  const Gemm& gemm = product.gemm;
  const Count outputs = Count(gemm.batch) * gemm.m * gemm.n;
  const Count operands = gemm.batch * (Count(gemm.m) + gemm.n) * gemm.k;
  const Count flops = 2 * outputs * gemm.k;
  return {.work = {flops, read + bytes_of(product.output, result)},
          .problem = gemm,
          .dtype = dtype,
          .output_shape = product.output,
          .backward = Work{flops, (operands + outputs) * size_of(dtype)}};
}

/// The matrices, and any addend and scales. With beta = 0 the addend is not read.
Count operand_bytes(Operands& op, const Tensor& a, const Tensor& b) {
  const Count addend = op.real("beta") == 0.0 ? 0 : bytes_of_each(op, "bias");
  return bytes_of(a) + bytes_of(b) + addend + bytes_of_each(op, "scales scale_a scale_b offsets");
}

/// `unknown` stands for the type of the inputs.
template <Dtype result = Dtype::unknown>
Cost general_product(Operands& op) {
  // Python also takes addmm(bias, beta, alpha, mat1, mat2).
  const TensorList given = op.is_python_call() && op.real("mat1") ? op.all_tensors() : TensorList();
  const Tensor a = given.size() == 3 ? given[1] : op.tensor("mat1");
  const Tensor b = given.size() == 3 ? given[2] : op.tensor("mat2");
  return cost_of(product_of(a, b), a.dtype, operand_bytes(op, a, b),
                 op.result_dtype(result == Dtype::unknown ? a.dtype : result));
}

constexpr auto matmul = general_product<>;

/// The products of a batch are summed into one matrix.
Cost addbmm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  const Gemm gemm = product_of(a, b).gemm;
  return cost_of({gemm, {gemm.m, gemm.n}}, a.dtype, operand_bytes(op, a, b), op.result_dtype(a.dtype));
}

Cost outer_product(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  const Gemm gemm{.m = element_count(a.shape).value(), .n = element_count(b.shape).value()};
  return cost_of({gemm, {gemm.m, gemm.n}}, a.dtype, operand_bytes(op, a, b), op.result_dtype(a.dtype));
}

/// The weight is [n, k]. In a weight-only quantised product it has a narrower type, and scales.
Cost linear(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor weight = op.tensor("weight");
  require(weight.rank() == 1 || weight.rank() == 2, "the weight is no matrix");
  Product product = product_of(input, {Shape(weight.shape.rbegin(), weight.shape.rend())});
  product.gemm.b_transposed = weight.rank() == 2 && !is_transposed(weight);
  return cost_of(product, input.dtype, operand_bytes(op, input, weight), op.result_dtype(input.dtype));
}

/// The packing of 4-bit weights differs between versions, but the scales are always [groups, n, 2].
Cost int4_linear(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor scales = op.tensor("scales");
  require(input.rank() == 2 && scales.rank() == 3,
          "the input is no matrix, or the scales are not [groups, n, 2]");
  Product product = product_of(input, {{input.shape[1], scales.shape[1]}});
  product.gemm.b_transposed = true;
  const Count read =
      bytes_of(input) + (Count(product.gemm.n) * product.gemm.k).value() / 2 + bytes_of(scales);
  return cost_of(product, input.dtype, read, input.dtype);
}

/// The second form of the scaled products takes scales in lists, whose types the profiler leaves out. Their
/// recipes tell: blocks of 16 and 32 elements have 8-bit scales, and all others f32.
Count listed_scale_bytes(Operands& op, std::string_view scales, std::string_view recipe) {
  constexpr std::int64_t blocks_of_16 = 2;
  constexpr std::int64_t blocks_of_32 = 3;
  const TensorList tensors = op.tensor_list(scales, Dtype::b8).value_or(TensorList());
  IntegerList recipes = op.integers(recipe).value_or(IntegerList());
  if (recipes.size() < tensors.size()) op.assume("type of the scales not recorded, taken as f32");
  recipes.resize(tensors.size());
  Count bytes;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    bytes +=
        distinct_elements(tensors[i]) * (recipes[i] == blocks_of_16 || recipes[i] == blocks_of_32 ? 1 : 4);
  return bytes;
}

Count scaled_operand_bytes(Operands& op, const Tensor& a, const Tensor& b) {
  return operand_bytes(op, a, b) + listed_scale_bytes(op, "scale_a", "recipe_a") +
         listed_scale_bytes(op, "scale_b", "recipe_b");
}

Cost scaled_mm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  Product product = product_of(a, b);
  const Count read = scaled_operand_bytes(op, a, b);
  Dtype result = op.result_dtype(Dtype::unknown);
  if (result == Dtype::unknown) {
    result = op.is_none("out_dtype") ? a.dtype : Dtype::bf16;
    if (!op.is_none("out_dtype")) op.assume("result type not recorded, taken as bf16");
  }
  return cost_of(product, a.dtype, read, result);
}

/// Each group has its own matrices. A 2-d operand holds all groups' side by side, cut at offsets that are
/// data.
Cost grouped_mm(Operands& op) {
  const Tensor a = op.tensor("mat1");
  const Tensor b = op.tensor("mat2");
  require(a.rank() >= 2 && a.rank() <= 3 && b.rank() >= 2 && b.rank() <= 3, "an operand is not 2-d or 3-d");
  const auto matrix = [](const Tensor& t) { return Tensor{{t.shape.end() - 2, t.shape.end()}, {}, t.dtype}; };
  const bool is_ragged = a.rank() == 2 || b.rank() == 2;
  Product product = is_ragged ? product_of(matrix(a), matrix(b)) : product_of(a, b);
  product.gemm.a_transposed = is_transposed(a);
  product.gemm.b_transposed = is_transposed(b);
  const Count read = scaled_operand_bytes(op, a, b);
  if (is_ragged) op.bound_from_above("the groups' sizes are data");
  if (a.rank() == 2 && b.rank() == 2)
    product.output.insert(product.output.begin(), element_count(op.tensor("offsets").shape).value());
  return cost_of(product, a.dtype, read, op.result_dtype(size_of(a.dtype) == 1 ? Dtype::bf16 : a.dtype));
}

constexpr std::string_view two_matrices = "mat1 mat2 | mat1 mat2 out_dtype";
constexpr std::string_view with_addend = "bias mat1 mat2 beta alpha | bias mat1 mat2 out_dtype beta alpha";

constexpr auto ops = std::to_array<OpSpec>({
    {"mm", "mm", matmul, two_matrices},
    {"bmm", "bmm", matmul, two_matrices},
    {"matmul linalg_matmul", "matmul", matmul, two_matrices},
    {"mv", "mv", matmul, two_matrices},
    {"dot vdot", "dot", matmul, two_matrices},
    {"addmm", "addmm", matmul, with_addend},
    {"_addmm_activation", "addmm", matmul, "bias mat1 mat2 beta alpha _"},
    {"baddbmm", "baddbmm", matmul, with_addend},
    {"addmv", "addmv", matmul, with_addend},
    {"addbmm", "addbmm", addbmm, with_addend},
    {"addr", "addr", outer_product, with_addend},
    {"linear mkldnn_linear", "linear", linear, "input weight bias"},
    {"_int_mm", "int_mm", general_product<Dtype::i32>, two_matrices},
    {"_weight_int8pack_mm", "linear", linear, "input weight scales"},
    {"_mixed_dtypes_linear", "linear"},
    {"_weight_int4pack_mm _weight_int4pack_mm_for_cpu", "linear", int4_linear, "input _ _ scales"},
    {"_scaled_mm", "scaled_mm", scaled_mm, "mat1 mat2 scale_a scale_b bias _ out_dtype _"},
    {"_scaled_mm_v2", "scaled_mm", scaled_mm,
     "mat1 mat2 scale_a recipe_a _ scale_b recipe_b _ bias out_dtype _ _"},
    {"_grouped_mm", "grouped_mm", grouped_mm, "mat1 mat2 offsets bias out_dtype"},
    {"_scaled_grouped_mm", "grouped_mm", grouped_mm, "mat1 mat2 scale_a scale_b offsets bias _ out_dtype _"},
    {"_scaled_grouped_mm_v2", "grouped_mm", grouped_mm,
     "mat1 mat2 scale_a recipe_a _ scale_b recipe_b _ offsets bias out_dtype _ _"},
});

}  // namespace

std::span<const OpSpec> gemm_ops() { return ops; }

}  // namespace kprof
