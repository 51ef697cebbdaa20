#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/count.h"
#include "core/dtype.h"

namespace kprof {

using Shape = std::vector<std::int64_t>;
using Dims = std::span<const std::int64_t>;

struct Tensor {
  Shape shape;
  Shape strides;  ///< In elements. Empty when the trace does not record them.
  Dtype dtype = Dtype::unknown;

  std::size_t rank() const { return shape.size(); }
  bool has_strides() const { return !shape.empty() && strides.size() == shape.size(); }
  bool operator==(const Tensor&) const = default;
};

Count element_count(Dims shape);

/// The elements that lie in memory: an expanded (stride 0) dimension counts once, and overlapping windows
/// count no more than the storage that they cover.
Count distinct_elements(const Tensor& tensor);

/// NumPy's broadcasting. Nothing if the shapes do not fit.
std::optional<Shape> broadcast(Dims a, Dims b);

}  // namespace kprof
