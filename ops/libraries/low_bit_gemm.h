#pragma once

#include <cstdint>

#include "ops/operands.h"

// What dense products and those of experts have in common.

namespace kprof {

/// The left-hand side of a product, with its leading dimensions flattened.
struct Activations {
  /// Unsigned bytes hold two 4-bit floats each: no library quantises activations to unsigned integers.
  explicit Activations(const Tensor& tensor);

  std::int64_t rows, columns;
  Dtype dtype;
};

/// Gives up unless `weight` can be this many values, at 1 to 32 bits each.
void require_values(const Tensor& weight, Count values);

/// The type of `out`, or the one that `out_dtype` asks for, or else the activations' if they are not
/// quantised.
Dtype product_dtype(Operands& op, Dtype activations);

/// Marlin's weights are [..., k / 16, tiles], and the scales that follow them are [..., groups, n].
struct MarlinOperands {
  explicit MarlinOperands(Operands& op);

  Tensor weight;
  std::int64_t n = 0;
  TensorList others;  ///< The tensors after the weight.
};

}  // namespace kprof
