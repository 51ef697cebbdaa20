#pragma once

#include <cstdint>
#include <string_view>

namespace kprof {

/// A tensor's element type. `f4x2` is two 4-bit floats packed in one element. Of `b16` and its like only the
/// size is known.
enum class Dtype : std::uint8_t {
  unknown,
  boolean,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f4x2,
  f8e4m3,
  f8e5m2,
  f8e8m0,
  f16,
  bf16,
  f32,
  f64,
  c32,
  c64,
  c128,
  b8,
  b16,
  b32,
  b64,
  b128,
};

/// The name that reports use, such as "bf16". Empty for `unknown`.
std::string_view name_of(Dtype dtype);

/// Bytes per element. Zero for `unknown`.
int size_of(Dtype dtype);

/// Reads kprof's spelling ("f16"), C++ PyTorch's ("c10::Half") or Python's ("torch.float16").
Dtype parse_dtype(std::string_view spelling);

/// The type behind a number of PyTorch's ScalarType enum, which is how traces record a `dtype` argument.
Dtype dtype_from_scalar_type(std::int64_t number);

}  // namespace kprof
