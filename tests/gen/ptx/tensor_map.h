#pragma once

#include <array>
#include <span>

#include "tests/gen/ptx/module.h"

namespace kprof::ptx {

/// What the driver's cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col are told. Axis 0 is contiguous.
/// A kernel is given these very bytes.
struct TensorMap {
  using Point = std::array<std::int64_t, 4>;

  const std::byte* start = nullptr;
  int rank = 0;
  int element_bytes = 0;
  std::array<std::uint32_t, 4> extents{};
  std::array<std::int64_t, 3> byte_strides{};  ///< From axis 1 on.
  std::array<int, 4> box{};                    ///< For im2col: channels, then pixels.
  std::array<int, 4> steps{1, 1, 1, 1};
  std::array<int, 2> lower_corner{};  ///< Along w, then h.
  std::array<int, 2> upper_corner{};
  int swizzle_bytes = 128;
  bool is_im2col = false;
  bool rounds_to_tf32 = false;
  std::uint32_t mark = 0x7E5503A9;  ///< Tells a map from other bytes.
  std::array<std::byte, 8> padding{};

  /// Throws Error if the driver would refuse it.
  void check() const;

  /// The first element of each row of a box, in the order in which the rows lie in shared memory.
  std::vector<Point> rows_of_tile(Point corner) const;
  std::vector<Point> rows_of_im2col(Point first_pixel, std::span<const std::uint16_t> offsets) const;

  /// Nothing for a point outside the tensor.
  std::optional<Bits> address_of(const Point& point) const;
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace kprof::ptx
