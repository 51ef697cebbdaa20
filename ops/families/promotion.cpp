#include "ops/families/promotion.h"

#include <utility>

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

}  // namespace

bool is_floating(Dtype dtype) { return kind_of(dtype) >= Kind::floating; }

bool is_wrapped_number(const Tensor& tensor) {
  return tensor.rank() == 0 &&
         (tensor.dtype == Dtype::f64 || tensor.dtype == Dtype::i64 || tensor.dtype == Dtype::c128);
}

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

}  // namespace kprof
