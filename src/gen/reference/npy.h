#pragma once

#include <filesystem>
#include <ostream>

#include "core/dtype.h"
#include "gen/reference/array.h"

namespace kprof::gen {

/// The contents of a NumPy file, row-major and in this machine's byte order.
struct NpyFile {
  Dtype dtype = Dtype::unknown;  ///< `b16` for the raw pairs of bytes that bfloat16 arrays are saved as.
  Shape shape;
  std::vector<std::byte> bytes;

  /// Floats are rounded. Throws FileError for a whole number that does not fit.
  Array as(Type type) &&;
};

/// Throws FileError, without the file's name.
NpyFile parse_npy(std::string_view content);

/// Throws FileError, with the file's name.
NpyFile read_npy(const std::filesystem::path& path);

/// NumPy has no bf16, so that is written as f32, which holds it exactly.
void write_npy(const Array& array, std::ostream& out);

}  // namespace kprof::gen
