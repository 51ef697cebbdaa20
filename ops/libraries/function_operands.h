#pragma once

#include <algorithm>

#include "core/lists.h"
#include "ops/families/streaming.h"

// Finding operands by their shape and type, where positions differ between versions.

namespace kprof {

/// The tensors that hold any element, in order. Libraries pass an empty one for "none".
inline TensorList filled_tensors(Operands& op) {
  TensorList tensors = filtered(op.all_tensors(), [](const Tensor& t) { return element_count(t.shape) > 0; });
  if (tensors.empty()) lack("none of its tensors was recorded");
  return tensors;
}

/// The floating-point tensors with at least so many dimensions. There must be `count` or more.
inline TensorList floating_tensors(Operands& op, std::size_t least_rank, std::size_t count) {
  TensorList tensors = filtered(
      op.all_tensors(), [&](const Tensor& t) { return t.rank() >= least_rank && is_floating(t.dtype); });
  require(tensors.size() >= count, "an operand is missing, or has too few dimensions");
  return tensors;
}

/// The rows of a tensor that is read as a matrix, by its last dimension.
inline Count rows_of(Dims shape) {
  require(!shape.empty(), "an operand has no dimensions");
  return element_count(shape.first(shape.size() - 1));
}

inline Tensor with_last_size(const Tensor& tensor, std::int64_t size, Dtype dtype) {
  require(tensor.rank() > 0 && size >= 0, "an operand has no dimensions, or a size is negative");
  Tensor result{tensor.shape, {}, dtype};
  result.shape.back() = size;
  return result;
}

/// The result of a gated activation, whose input has the gate and the values side by side.
inline Tensor half_of(const Tensor& input, Dtype dtype) {
  require(input.rank() > 0 && input.shape.back() % 2 == 0, "its input has no two halves");
  return with_last_size(input, input.shape.back() / 2, dtype);
}

}  // namespace kprof
