#pragma once

#include "core/op_call.h"

namespace kprof {

bool is_floating(Dtype dtype);  ///< Complex types too.

/// PyTorch's result type for operands of these types. Operands without dimensions count only if they are of a
/// higher kind: bool, integer, floating, complex.
Dtype promoted_dtype(const TensorList& operands);

/// Traces show a Python number as a tensor without dimensions, of the widest type. It is not in memory.
bool is_wrapped_number(const Tensor& tensor);

}  // namespace kprof
