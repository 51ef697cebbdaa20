#pragma once

#include <optional>

#include "ops/operands.h"

// What the rest of a trace tells of the lists of tensors that the profiler left out of a call's arguments.
// These mark what they guess, and give up where nothing tells.

namespace kprof {

/// What the `multi_tensor_apply` kernels of a call walk over.
struct Walk {
  std::optional<int> depth;  ///< The number of lists.
  std::int64_t tensors = 0;  ///< In each list. Zero if unknown.
  Count elements;            ///< Of each list.
  Dtype dtype = Dtype::unknown;
};

Walk walk_of_kernels(Operands& op);

/// Flat where only its size is known.
Tensor result_of_cat(Operands& op);

/// Do the shapes start again after each `length` tensors?
bool repeats_every(const TensorList& tensors, std::int64_t length);

}  // namespace kprof
