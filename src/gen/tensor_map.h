#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "gen/ir/type.h"

namespace kprof::gen {

/// What TMA needs to copy lines of a buffer, with the 128-byte swizzle, in the driver's terms. The first axis
/// is contiguous. With three axes it copies boxes. With four, which are channels, x, y and images, it copies
/// one pixel of each of a convolution's windows: im2col.
struct TensorMap {
  /// As CUtensorMapDataType numbers them. TMA rounds what it loads as tf32.
  enum class Element : std::uint8_t { bits8 = 0, bits16 = 1, bits32 = 2, tf32 = 11 };

  int buffer = 0;
  std::int64_t byte_offset = 0;
  Element element = Element::bits8;
  int rank = 0;  ///< 0 for a map that a kernel takes, but does not use.
  std::array<std::int64_t, 4> extents{};
  std::array<std::int64_t, 3> byte_strides{};
  std::array<int, 2> box{};  ///< The elements of a line, and the lines.

  /// For im2col, along x and y. Windows' corners lie `steps` apart, from pixel `lower` to `upper` beyond the
  /// last.
  std::array<int, 2> steps{1, 1}, lower{}, upper{};

  static Element element_for(Type type);
  int element_bytes() const;

  /// Gives axes of one element a stride. Returns whether TMA can take the start, extents and strides.
  bool complete_strides();
};

/// As the initialiser of a `MapLayout`, which gen/cuda/runtime/map_layout.h has for the launchers.
std::string layout_text(const TensorMap& map);

}  // namespace kprof::gen
