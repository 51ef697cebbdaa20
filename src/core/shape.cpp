#include "core/shape.h"

#include <algorithm>

namespace kprof {

Count element_count(Dims shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  Count count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

Count distinct_elements(const Tensor& tensor) {
  const bool is_empty = std::ranges::find(tensor.shape, 0) != tensor.shape.end();
  if (is_empty || !tensor.has_strides()) return element_count(tensor.shape);
  Count count = 1;
  Count storage = 1;
  for (std::size_t dim = 0; dim < tensor.rank(); ++dim) {
    const Count stride = tensor.strides[dim];
    if (stride == 0) continue;
    count *= tensor.shape[dim];
    storage += (Count(tensor.shape[dim]) - 1) * std::max(stride, 0 - stride);
  }
  return std::min(count, storage);
}

std::optional<Shape> broadcast(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape result(a.begin(), a.end());
  auto size = result.end() - std::ssize(b);
  for (const std::int64_t other : b) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) return std::nullopt;
    ++size;
  }
  return result;
}

}  // namespace kprof
