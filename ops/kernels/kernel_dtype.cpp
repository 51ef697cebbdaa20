#include <fmt/ranges.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/lists.h"
#include "core/text.h"
#include "ops/kernels/kernel_name.h"
#include "ops/kernels/name_table.h"

namespace kprof {
namespace {

using enum Dtype;

/// Libraries with a code of their own, and names whose plain reading misleads.
std::optional<Dtype> from_library_code(const KernelName& name) {
  static const NameTable<Dtype> table{
      {bf16, R"(^nvjet_(sm\d+_)?t)"},
      {f16, R"(^nvjet_(sm\d+_)?h)"},
      {f32, R"(^nvjet_(sm\d+_)?s)"},
      {f8e4m3, R"(^nvjet_(sm\d+_)?q)"},
      {f8e5m2, R"(^nvjet_(sm\d+_)?r)"},
      {f8e4m3, "Cijk_A[a-z]+_B[a-z]+_F8"},
      {f8e5m2, "Cijk_A[a-z]+_B[a-z]+_B8"},
      {i8, "Cijk_A[a-z]+_B[a-z]+_(I8|4xi8)"},
      {bf16, "Cijk_A[a-z]+_B[a-z]+_B"},
      {f16, "Cijk_A[a-z]+_B[a-z]+_H"},
      {f32, "Cijk_A[a-z]+_B[a-z]+_S"},
      {f64, "Cijk_A[a-z]+_B[a-z]+_D"},
      {c64, "Cijk_A[a-z]+_B[a-z]+_C"},
      {c128, "Cijk_A[a-z]+_B[a-z]+_Z"},
      // TensorRT-LLM gives the output's type, then those of both inputs, which may differ.
      {f4x2, "^(bmm|gemm)_[^_]+_((Mx)?E2m1){2}_"},
      {f8e4m3, "^(bmm|gemm)_[^_]+_((Mx)?E4m3){2}_"},
      {bf16, "^(bmm|gemm)_[^_]+_(Bfloat16){2}_"},
      {unknown, R"(^(bmm|gemm)_.*_t\d+x\d+x\d+)"},
      {f32, "_s1688b?f16gemm"},                // rounds float inputs as it loads them
      {unknown, "^cudnn_generated_"},          // says f16 for bf16 too
      {unknown, "^triton_|xmma.*::|^magma_"},  // the first type named is not the input's
      {unknown, "LoadWithCast|gpu_kernel_impl<[^<]*direct_copy", NamePart::full},  // names the output's type
  };
  return table.find(name);
}

struct Spelling {
  std::string_view texts;  // separated by |
  Dtype dtype;
};

std::optional<Dtype> look_up(std::span<const Spelling> spellings, std::string_view found) {
  for (const auto& [texts, dtype] : spellings) {
    for (const std::string_view text : split(texts, '|')) {
      if (equal_ignoring_case(text, found)) return dtype;
    }
  }
  return std::nullopt;
}

/// A pattern that captures any one of `spellings`.
std::string any_of(std::span<const Spelling> spellings) {
  return fmt::format("({})", fmt::join(transformed(spellings, &Spelling::texts), "|"));
}

/// A word in the function's name. In `fp32_icudnn_int8x4` the output's type comes before the operation and
/// the input's after it, so the latter place is tried first.
std::optional<Dtype> from_word(std::string_view function) {
  static constexpr auto words = std::to_array<Spelling>({
      {"bf16", bf16},   {"bfloat16", bf16}, {"f16", f16},   {"fp16", f16}, {"half", f16},  {"f32", f32},
      {"fp32", f32},    {"tf32", f32},      {"float", f32}, {"f64", f64},  {"fp64", f64},  {"double", f64},
      {"e4m3", f8e4m3}, {"e5m2", f8e5m2},   {"e2m1", f4x2}, {"i8", i8},    {"s8", i8},     {"int8", i8},
      {"uint8", u8},    {"cf16", c32},      {"cf32", c64},  {"cp32", c64}, {"cf64", c128},
  });
  static const std::string word_pattern = any_of(words) + R"((?:\D|$))";  // s884 is not s8
  static const RE2 after_operation(R"((?:gemm|[a-z\d]cudnn|fprop|[dw]grad)\w*?_)" + word_pattern,
                                   pattern_options());
  static const RE2 anywhere("(?:_|Qkv|tensorptr)" + word_pattern, pattern_options());
  std::string word;
  if (!RE2::PartialMatch(function, after_operation, &word) && !RE2::PartialMatch(function, anywhere, &word))
    return std::nullopt;
  return look_up(words, word);
}

/// The first element type among the template arguments. `int` and `long` there are mostly index types.
std::optional<Dtype> from_arguments(const KernelName& name) {
  static constexpr auto types = std::to_array<Spelling>({
      {"BFloat16|bfloat16_t|__nv_bfloat16|__hip_bfloat16|DF16b", bf16},
      {"Half|half_t|__half|_Float16|DF16_", f16},
      {"float|tfloat32_t", f32},
      {"double", f64},
      {"complex<float", c64},
      {"complex<double", c128},
      {"float_e4m3_t|Float8_e4m3fn|__nv_fp8_e4m3", f8e4m3},
      {"float_e5m2_t|Float8_e5m2|__nv_fp8_e5m2", f8e5m2},
      {"float_e2m1_t", f4x2},
      {"signed char", i8},
      // Each of these stands for several types, and what follows it is the accumulator's.
      {"float2|double2|unsigned short", unknown},
  });
  static const RE2 demangled(R"(\b)" + any_of(types) + R"(\b)", RE2::Latin1);
  static const RE2 mangled(R"((?:^|[\dI]))" + any_of(types) + R"((?:[A-Z]|$|DF))", RE2::Latin1);
  if (name.mangled && name.arguments.starts_with('f')) return f32;

  // A lambda's name includes the parameters of the host function around it, which are not the kernel's.
  static const RE2 host_parameters(R"(\([^()]*\)::)", RE2::Latin1);
  std::string arguments(name.arguments);
  RE2::GlobalReplace(&arguments, host_parameters, "::");

  std::string type;
  if (!RE2::PartialMatch(arguments, name.mangled ? mangled : demangled, &type)) return std::nullopt;
  return look_up(types, type);
}

/// Kernels that only move data are built once for each size: `OpaqueType<2u>`, or mangled `OpaqueTypeILj2E`.
std::optional<Dtype> from_opaque_size(const KernelName& name) {
  static const RE2 opaque(R"(OpaqueType(?:<(?:\([a-z ]+\))?|IL[a-z])(\d+))", RE2::Latin1);
  int size = 0;
  if (!RE2::PartialMatch(name.arguments, opaque, &size)) return std::nullopt;
  for (const Dtype dtype : {b8, b16, b32, b64, b128}) {
    if (size_of(dtype) == size) return dtype;
  }
  return std::nullopt;
}

/// BLAS's letter, as in `sgemm`. Before an instruction's shape it is the accumulator's, and the shape tells.
std::optional<Dtype> from_blas_letter(const KernelName& name) {
  static const NameTable<Dtype> table{
      {f16, R"((^|_)(h\d*|s884)(gemm|cudnn|fprop|[dw]grad))"},
      {f32, R"((^|_)s(1684|1688)?(gemm|cudnn|fprop|[dw]grad))"},
      {f64, R"((^|_)d\d*gemm)"},
      {c64, R"((^|_)g?c\d*gemm)"},
      {c128, R"((^|_)g?z\d*gemm)"},
  };
  return table.find(name);
}

}  // namespace

Dtype kernel_dtype(const KernelName& name, Family family) {
  if (const auto dtype = from_library_code(name)) return *dtype;
  // Elsewhere a type in the function's name is as often the output's: `scaled_fp8_quant`, `float_to_half`.
  if (is_matrix_work(family) || family == Family::communication) {
    if (const auto dtype = from_word(name.function)) return *dtype;
  }
  if (const auto dtype = from_opaque_size(name)) return *dtype;
  if (const auto dtype = from_arguments(name)) return *dtype;
  return from_blas_letter(name).value_or(unknown);
}

}  // namespace kprof
