#include "tests/gen/ptx/tensor_map.h"

#include <utility>

#include "core/error.h"

namespace kprof::ptx {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw Error("a tensor map has {}", what);
}

}  // namespace

void TensorMap::check() const {
  require(mark == TensorMap().mark && element_bytes > 0, "not been encoded");
  require(is_im2col ? rank == 4 : rank >= 1 && rank <= 4, "an unknown rank");
  require(reinterpret_cast<Bits>(start) % 16 == 0, "a start that is not aligned");
  require(box[0] * element_bytes == swizzle_bytes, "rows of another length than its swizzle");
  require(!is_im2col || (box[1] >= 1 && box[1] <= 1024), "too many pixels");
  for (int axis = 0; axis < rank; ++axis) {
    require(extents[axis] > 0, "an empty axis");
    require(is_im2col || (box[axis] >= 1 && box[axis] <= 256), "a box beyond 1 to 256");
    require(steps[axis] >= 1 && steps[axis] <= (axis == 0 ? 1 : 8), "a step beyond 1 to 8");
    require(axis == 0 || byte_strides[axis - 1] % 16 == 0, "a stride that is not aligned");
  }
  for (const int corner : {lower_corner[0], lower_corner[1], upper_corner[0], upper_corner[1]})
    require(corner >= -128 && corner <= 127, "a corner beyond -128 to 127");
}

std::vector<TensorMap::Point> TensorMap::rows_of_tile(Point corner) const {
  std::vector<Point> rows{corner};
  for (int axis = 1; axis < rank; ++axis) {
    const std::vector<Point> slice = rows;
    for (int distance = steps[axis]; distance < box[axis]; distance += steps[axis]) {
      for (const Point& row : slice) rows.emplace_back(row)[axis] += distance;
    }
  }
  return rows;
}

/// A filter's base walks through the bounding box, image after image. The offsets lead from there to one tap.
std::vector<TensorMap::Point> TensorMap::rows_of_im2col(Point first_pixel,
                                                        std::span<const std::uint16_t> offsets) const {
  const auto is_in_bounding_box = [&](const Point& base, int axis) {
    return base[axis] >= lower_corner[axis - 1] &&
           base[axis] < std::int64_t{extents[axis]} + upper_corner[axis - 1];
  };
  if (!is_in_bounding_box(first_pixel, 1) || !is_in_bounding_box(first_pixel, 2))
    throw Error("the first pixel is outside the bounding box");

  std::vector<Point> rows;
  for (Point base = first_pixel; std::ssize(rows) < box[1];) {
    rows.push_back({base[0], base[1] + offsets[0], base[2] + offsets[1], base[3]});
    for (int axis = 1; axis < 4; ++axis) {
      base[axis] += steps[axis];
      if (axis == 3 || is_in_bounding_box(base, axis)) break;
      base[axis] = lower_corner[axis - 1];
    }
  }
  return rows;
}

std::optional<Bits> TensorMap::address_of(const Point& point) const {
  auto address = reinterpret_cast<Bits>(start);
  for (int axis = 0; axis < rank; ++axis) {
    if (point[axis] < 0 || std::cmp_greater_equal(point[axis], extents[axis])) return std::nullopt;
    address += point[axis] * (axis == 0 ? element_bytes : byte_strides[axis - 1]);
  }
  return address;
}

}  // namespace kprof::ptx
