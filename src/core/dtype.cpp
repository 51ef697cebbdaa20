#include "core/dtype.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace kprof {
namespace {

struct DtypeRow {
  Dtype dtype;
  std::string_view name;
  int size;
  std::array<std::string_view, 5> spellings;  // without "c10::" or "torch.", in any letter case
};

constexpr auto dtypes = std::to_array<DtypeRow>({
    {Dtype::unknown, "", 0, {}},
    {Dtype::boolean, "bool", 1, {}},
    {Dtype::u8, "u8", 1, {"unsigned char", "uint8", "byte", "quint8"}},
    {Dtype::i8, "i8", 1, {"signed char", "int8", "char", "qint8"}},
    {Dtype::u16, "u16", 2, {"short unsigned int", "unsigned short", "uint16"}},
    {Dtype::i16, "i16", 2, {"short int", "short", "int16"}},
    {Dtype::u32, "u32", 4, {"unsigned int", "uint32"}},
    {Dtype::i32, "i32", 4, {"int", "int32", "qint32"}},
    {Dtype::u64, "u64", 8, {"long unsigned int", "unsigned long", "unsigned __int64", "uint64"}},
    {Dtype::i64, "i64", 8, {"long int", "long", "long long", "__int64", "int64"}},
    {Dtype::f4x2, "f4x2", 1, {"float4_e2m1fn_x2"}},
    {Dtype::f8e4m3, "f8e4m3", 1, {"float8_e4m3fn", "float8_e4m3fnuz"}},
    {Dtype::f8e5m2, "f8e5m2", 1, {"float8_e5m2", "float8_e5m2fnuz"}},
    {Dtype::f8e8m0, "f8e8m0", 1, {"float8_e8m0fnu"}},
    {Dtype::f16, "f16", 2, {"half", "float16"}},
    {Dtype::bf16, "bf16", 2, {"bfloat16"}},
    {Dtype::f32, "f32", 4, {"float", "float32"}},
    {Dtype::f64, "f64", 8, {"double", "float64"}},
    {Dtype::c32, "c32", 4, {"complex<c10::Half>", "complexhalf", "complex32"}},
    {Dtype::c64, "c64", 8, {"complex<float>", "complexfloat", "complex64"}},
    {Dtype::c128, "c128", 16, {"complex<double>", "complexdouble", "complex128"}},
    {Dtype::b8, "b8", 1, {}},
    {Dtype::b16, "b16", 2, {}},
    {Dtype::b32, "b32", 4, {}},
    {Dtype::b64, "b64", 8, {}},
    {Dtype::b128, "b128", 16, {}},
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
  using enum Dtype;
  constexpr std::array first_twelve{u8, i8, i16, i32, i64, f16, f32, f64, c32, c64, c128, boolean};
  if (number >= 0 && number < std::ssize(first_twelve)) return first_twelve[number];
  switch (number) {
    case 15: return bf16;
    case 23:
    case 25: return f8e5m2;
    case 24:
    case 26: return f8e4m3;
    case 27: return u16;
    case 28: return u32;
    case 29: return u64;
    case 44: return f8e8m0;
    case 45: return f4x2;
    default: return unknown;
  }
}

}  // namespace kprof
