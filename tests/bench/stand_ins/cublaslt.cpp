// D = act(alpha op(A) op(B) + beta C + bias), in column-major order, as cublasLt.h defines it. Block scales
// are laid out as in cuBLAS's manual. STAND_IN_FAULT makes it misbehave.

#include <cublasLt.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "tests/bench/stand_ins/device.h"

using namespace kprof::stand_in;
using kprof::gen::Type;

namespace {

/// Every kind of descriptor is its attributes.
struct Attribute {
  std::size_t size;
  std::int64_t value = 0;
};
using Attributes = std::map<int, Attribute>;

const Attributes& attributes_of(const void* descriptor) {
  return *static_cast<const Attributes*>(descriptor);
}

template <typename Opaque>
cublasStatus_t create(Opaque** descriptor, const Attributes& defaults) {
  *descriptor = reinterpret_cast<Opaque*>(new Attributes(defaults));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(void* descriptor, int name, const void* value, std::size_t size) {
  return status_of(CUBLAS_STATUS_INVALID_VALUE, [&] {
    Attribute& attribute = static_cast<Attributes*>(descriptor)->at(name);
    require(size == attribute.size, "an attribute has the wrong size");
    std::memcpy(&attribute.value, value, size);
  });
}

cublasStatus_t destroy(void* descriptor) {
  delete static_cast<Attributes*>(descriptor);
  return CUBLAS_STATUS_SUCCESS;
}

bool has_fault(std::string_view name) {
  const char* chosen = std::getenv("STAND_IN_FAULT");  // NOLINT(concurrency-mt-unsafe)
  return chosen && chosen == name;
}

// Older headers lack these names.
constexpr int a_scale_mode = 31, b_scale_mode = 32;
constexpr int scale_per_128 = 4, scale_per_128_by_128 = 5;

/// The factor of an element of A or B. `outer` is its place along m or n, of `outers`.
double scale_of(const Attributes& operation, int mode, int pointer, std::int64_t outer, std::int64_t outers,
                std::int64_t k, std::int64_t depth) {
  const auto* scales = std::bit_cast<const void*>(operation.at(pointer).value);
  const std::int64_t blocks_in_row = (depth + 511) / 512 * 4;
  switch (operation.at(mode).value) {
    case scale_per_128: return read(scales, Type::f32, k / 128 * outers + outer);
    case scale_per_128_by_128: return read(scales, Type::f32, outer / 128 * blocks_in_row + k / 128);
    default: return scales ? read(scales, Type::f32, 0) : 1;
  }
}

double activated(double x, std::int64_t epilogue) {
  if (epilogue & CUBLASLT_EPILOGUE_RELU) return std::max(x, 0.0);
  if (!(epilogue & CUBLASLT_EPILOGUE_GELU) || has_fault("no gelu")) return x;
  const double tanh = std::tanh(std::sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
  return x * (1 + (has_fault("rough gelu") ? std::round(tanh * 2048) / 2048 : tanh)) / 2;
}

/// op(X), for a stored X.
struct Matrix {
  Matrix(const void* layout, bool transposes) {
    const auto get = [&](int name) { return attributes_of(layout).at(name).value; };
    type = std::map<std::int64_t, Type>{{CUDA_R_16F, Type::f16}, {CUDA_R_16BF, Type::bf16},
                                        {CUDA_R_32F, Type::f32}, {CUDA_R_8F_E4M3, Type::f8e4m3},
                                        {CUDA_R_8I, Type::i8},   {CUDA_R_32I, Type::i32}}
               .at(get(CUBLASLT_MATRIX_LAYOUT_TYPE));
    rows = get(transposes ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS);
    columns = get(transposes ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS);
    batches = get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    batch_stride = get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    (transposes ? row_stride : column_stride) = get(CUBLASLT_MATRIX_LAYOUT_LD);
    require(get(CUBLASLT_MATRIX_LAYOUT_LD) >= get(CUBLASLT_MATRIX_LAYOUT_ROWS), "columns overlap");
  }
  std::int64_t place(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return batch * batch_stride + row * row_stride + column * column_stride;
  }

  Type type;
  std::int64_t rows, columns, batches, batch_stride, row_stride = 1, column_stride = 1;
};

void require_rules_of_fp8(const Attributes& operation, const Matrix& a, const Matrix& b, const Matrix& d) {
  require(a.column_stride == 1 && b.row_stride == 1, "fp8 must be TN");
  require(a.row_stride % 16 == 0 && b.column_stride % 16 == 0 && d.column_stride * size_of(d.type) % 16 == 0,
          "columns of fp8 must start at multiples of 16 bytes");
  if (operation.at(a_scale_mode).value == 0) return;
  require(d.rows % 4 == 0 && d.columns % 4 == 0, "block scales need m and n to be multiples of 4");
  for (const int name : {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER})
    require(operation.at(name).value != 0 && operation.at(name).value % 16 == 0, "scales are misaligned");
}

/// What the heuristic puts in an algorithm.
enum Field : std::uint8_t { cost, alignment_of_a };

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
std::size_t cublasLtGetVersion() { return 130000; }
const char* cublasLtGetStatusName(cublasStatus_t) { return "refused by the stand-in"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return create(handle, {}); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy(handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  if ((compute == CUBLAS_COMPUTE_32I) != (scale == CUDA_R_32I) || has_fault("invalid value"))
    return CUBLAS_STATUS_INVALID_VALUE;
  return create(operation, {{CUBLASLT_MATMUL_DESC_SCALE_TYPE, {4, scale}},
                            {CUBLASLT_MATMUL_DESC_TRANSA, {4}},
                            {CUBLASLT_MATMUL_DESC_TRANSB, {4}},
                            {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, CUBLASLT_EPILOGUE_DEFAULT}},
                            {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8}},
                            {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, {8}},
                            {CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, {8}},
                            {a_scale_mode, {4}},
                            {b_scale_mode, {4}}});
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name, const void* value,
                                              std::size_t size) {
  return set(operation, name, value, size);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy(operation); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns, std::int64_t leading) {
  return create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                         {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, static_cast<std::int64_t>(rows)}},
                         {CUBLASLT_MATRIX_LAYOUT_COLS, {8, static_cast<std::int64_t>(columns)}},
                         {CUBLASLT_MATRIX_LAYOUT_LD, {8, leading}},
                         {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                         {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8}}});
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name, const void* value,
                                                std::size_t size) {
  return set(layout, name, value, size);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(layout); }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  Attributes defaults{{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8}},
                      {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4}}};
  for (int i = 0; i < 4; ++i) defaults[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i] = {4, 256};
  return create(preference, defaults);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, std::size_t size) {
  return set(preference, name, value, size);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

/// The second of its two suggestions is the faster. Both rely on the alignments that were promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatmulPreference_t preference,
                                              int wanted, cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  for (*count = 0; *count < std::min(wanted, 2); ++*count) {
    cublasLtMatmulAlgo_t& algorithm = (results[*count] = {}).algo;
    algorithm.data[cost] = 12 - 4 * *count;
    for (int i = 0; i < 4; ++i)
      algorithm.data[alignment_of_a + i] =
          attributes_of(preference).at(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i).value;
  }
  return status_of(CUBLAS_STATUS_NOT_INITIALIZED, require_idle_context);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a_layout, const void* b_data,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t c_layout, void* d_data, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  return status_of(CUBLAS_STATUS_INVALID_VALUE, [&] {
    const auto get = [&](int name) { return attributes_of(operation).at(name).value; };
    const auto scalar = [&](const void* value) -> double {
      if (get(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32I) return *static_cast<const int*>(value);
      return *static_cast<const float*>(value);
    };
    const Matrix a(a_layout, get(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T);
    const Matrix b(b_layout, get(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T);
    const Matrix c(c_layout, false);
    const Matrix d(d_layout, false);
    require(a.rows == d.rows && a.columns == b.rows && b.columns == d.columns && a.batches == d.batches &&
                b.batches == d.batches,
            "the matrices do not fit together");
    if (a.type == Type::f8e4m3) require_rules_of_fp8(attributes_of(operation), a, b, d);
    // Without tensor cores, i8 is ten times as slow.
    const bool is_slow = a.type == Type::i8 && (a.column_stride != 1 || b.row_stride != 1);
    for (int i = 0; const void* data : {a_data, b_data, c_data, static_cast<const void*>(d_data)})
      require(std::bit_cast<std::uintptr_t>(data) % algorithm->data[alignment_of_a + i++] == 0,
              "a matrix is less aligned than was promised");
    enqueue(stream, static_cast<float>(algorithm->data[cost] * (is_slow ? 10 : 1)),
            [=, how = attributes_of(operation), of_product = scalar(alpha), of_c = scalar(beta),
             epilogue = get(CUBLASLT_MATMUL_DESC_EPILOGUE),
             bias = std::bit_cast<void*>(get(CUBLASLT_MATMUL_DESC_BIAS_POINTER))] {
              require_on_device(workspace, workspace_bytes);
              for (std::int64_t at = 0; at < d.batches * d.rows * d.columns; ++at) {
                const std::int64_t batch = at / d.rows / d.columns;
                const std::int64_t i = at % d.rows;
                const std::int64_t j = at / d.rows % d.columns;
                double x = 0;
                for (std::int64_t k = 0; k < a.columns; ++k)
                  x += of_product * read(a_data, a.type, a.place(batch, i, k)) *
                       read(b_data, b.type, b.place(batch, k, j)) *
                       scale_of(how, a_scale_mode, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, i, d.rows, k,
                                a.columns) *
                       scale_of(how, b_scale_mode, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, j, d.columns, k,
                                a.columns);
                if (of_c != 0) x += of_c * read(c_data, c.type, c.place(batch, i, j));
                if (epilogue & CUBLASLT_EPILOGUE_BIAS) x += read(bias, d.type, i);
                write(d_data, d.type, d.place(batch, i, j), activated(x, epilogue));
              }
            });
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
