#include "core/dtype.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.h"

namespace kprof {
namespace {

struct DtypeRow {
  Dtype dtype;
  std::string_view name;
  int size;
  std::array<std::optional<std::int64_t>, 2> scalar_types;  // its numbers in PyTorch's enum
  std::array<std::string_view, 5> spellings;                // without "c10::" or "torch.", in any letter case
};

constexpr auto dtypes = std::to_array<DtypeRow>({
    {Dtype::unknown, "", 0, {}, {}},
    {Dtype::boolean, "bool", 1, {11}, {}},
    {Dtype::u8, "u8", 1, {0}, {"unsigned char", "uint8", "byte", "quint8"}},
    {Dtype::i8, "i8", 1, {1}, {"signed char", "int8", "char", "qint8"}},
    {Dtype::u16, "u16", 2, {27}, {"short unsigned int", "unsigned short", "uint16"}},
    {Dtype::i16, "i16", 2, {2}, {"short int", "short", "int16"}},
    {Dtype::u32, "u32", 4, {28}, {"unsigned int", "uint32"}},
    {Dtype::i32, "i32", 4, {3}, {"int", "int32", "qint32"}},
    {Dtype::u64, "u64", 8, {29}, {"long unsigned int", "unsigned long", "unsigned __int64", "uint64"}},
    {Dtype::i64, "i64", 8, {4}, {"long int", "long", "long long", "__int64", "int64"}},
    {Dtype::f4x2, "f4x2", 1, {45}, {"float4_e2m1fn_x2"}},
    {Dtype::f8e4m3, "f8e4m3", 1, {24, 26}, {"float8_e4m3fn", "float8_e4m3fnuz"}},
    {Dtype::f8e5m2, "f8e5m2", 1, {23, 25}, {"float8_e5m2", "float8_e5m2fnuz"}},
    {Dtype::f8e8m0, "f8e8m0", 1, {44}, {"float8_e8m0fnu"}},
    {Dtype::f16, "f16", 2, {5}, {"half", "float16"}},
    {Dtype::bf16, "bf16", 2, {15}, {"bfloat16"}},
    {Dtype::f32, "f32", 4, {6}, {"float", "float32"}},
    {Dtype::f64, "f64", 8, {7}, {"double", "float64"}},
    {Dtype::c32, "c32", 4, {8}, {"complex<c10::Half>", "complexhalf", "complex32"}},
    {Dtype::c64, "c64", 8, {9}, {"complex<float>", "complexfloat", "complex64"}},
    {Dtype::c128, "c128", 16, {10}, {"complex<double>", "complexdouble", "complex128"}},
    {Dtype::b8, "b8", 1, {}, {}},
    {Dtype::b16, "b16", 2, {}, {}},
    {Dtype::b32, "b32", 4, {}, {}},
    {Dtype::b64, "b64", 8, {}, {}},
    {Dtype::b128, "b128", 16, {}, {}},
});

const DtypeRow& row_of(Dtype dtype) { return *std::ranges::find(dtypes, dtype, &DtypeRow::dtype); }

}  // namespace

std::string_view name_of(Dtype dtype) { return row_of(dtype).name; }

int size_of(Dtype dtype) { return row_of(dtype).size; }

Dtype parse_dtype(std::string_view spelling) {
  for (std::string_view prefix : {"struct ", "c10::", "torch."}) consume_prefix(spelling, prefix);
  const auto is_spelling = [&](std::string_view known) { return equal_ignoring_case(known, spelling); };
  for (const DtypeRow& row : dtypes) {
    if (is_spelling(row.name) || std::ranges::any_of(row.spellings, is_spelling)) return row.dtype;
  }
  return Dtype::unknown;
}

Dtype dtype_from_scalar_type(std::int64_t number) {
  for (const DtypeRow& row : dtypes) {
    if (std::ranges::count(row.scalar_types, std::optional(number)) > 0) return row.dtype;
  }
  return Dtype::unknown;
}

}  // namespace kprof
