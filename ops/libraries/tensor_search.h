#pragma once

#include <algorithm>
#include <optional>

#include "core/lists.h"
#include "core/text.h"
#include "ops/operands.h"

// Finding a call's operands by their shape and type.

namespace kprof {

/// Indices, offsets, and weights that are packed into words.
inline bool holds_integers(const Tensor& tensor) {
  return tensor.dtype >= Dtype::u32 && tensor.dtype <= Dtype::i64;
}

/// Has it a type in which a model keeps its activations, as opposed to a quantised one?
constexpr bool is_full_precision(Dtype dtype) { return dtype >= Dtype::f16 && dtype <= Dtype::f64; }

/// The product of all its sizes but the last.
inline std::int64_t rows_of(const Tensor& tensor) {
  require(tensor.rank() >= 1, "an operand has no dimensions");
  return element_count(Dims(tensor.shape).first(tensor.rank() - 1)).value();
}

/// The call's tensors but for those with these names, which are separated by spaces, and `out`.
inline TensorList tensors_except(Operands& op, std::string_view names) {
  TensorList tensors = op.all_tensors();
  for (const std::string_view name : split(names, ' ')) {
    const auto named = std::ranges::find(tensors, op.optional_tensor(name));
    if (named != tensors.end()) tensors.erase(named);
  }
  return tensors;
}

/// The call's tensors of integers that have this many dimensions, in order.
inline TensorList integer_tensors(Operands& op, std::size_t rank) {
  return filtered(op.all_tensors(), [=](const Tensor& t) { return holds_integers(t) && t.rank() == rank; });
}

inline std::optional<Tensor> first_of(const TensorList& tensors) {
  return tensors.empty() ? std::nullopt : std::optional(tensors.front());
}

}  // namespace kprof
