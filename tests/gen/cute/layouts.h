#pragma once

#include <cstdint>
#include <vector>

#include "gen/ir/type.h"

// What NVIDIA's CuTe says, as plain numbers. Its headers are slow, so only layouts.cpp includes them.

namespace kprof::gen::cute_says {

/// For each thread and each of its values, an element's index. Rows count fastest.
using Fragments = std::vector<std::vector<int>>;

struct Mma {
  Fragments a, b, sums;
};
/// Of the m16n8 instruction for this type. B's rows are the result's columns.
Mma mma(Type type);

/// Of m64n128.
Fragments wgmma_sums();

/// The same halfwords, in the row that each lane names and in its registers.
struct MatrixCopy {
  Fragments rows, registers;
};
MatrixCopy ldmatrix(bool transposes);
MatrixCopy stmatrix();

/// A tile in shared memory has 128 rows and 128 bytes of depth, under the 128-byte swizzle.
constexpr int tile_rows = 128;

/// The byte offset of each of a tile's elements. Only those of 2 bytes can be other than depth-major.
std::vector<int> tile_offsets(int element_bytes, bool is_depth_major);

/// For a tile at `address`: of its `part`th 64 or 128 rows, in the `quarter`th 32 bytes of depth.
std::uint64_t descriptor(bool is_depth_major, std::uint32_t address, int rows, int part, int quarter);

}  // namespace kprof::gen::cute_says
