#pragma once

#include "trace/trace.h"

namespace kprof {

/// For a grid that is given in threads, as AMD's are. The last block along an axis may be partial.
inline void count_grid_in_blocks(Geometry& geometry) {
  for (std::size_t axis = 0; axis < geometry.grid.size(); ++axis) {
    std::uint32_t& size = geometry.grid[axis];
    const std::uint32_t block = geometry.block[axis];
    size = size == 0 || block == 0 ? 0 : (size - 1) / block + 1;
  }
}

}  // namespace kprof
