#pragma once

#include <cstdint>
#include <filesystem>

namespace kprof {

/// What a file holds, as far as its beginning tells.
enum class FileKind : std::uint8_t {
  /// A recording or a profiler's trace, also one that is packed, damaged or of a format that kprof does not
  /// read. To be safe, so is any binary file or JSON that kprof did not write, and what cannot be opened.
  trace,
  database,  ///< One that `kprof export` wrote.
  summary,
  result,  ///< Any other output of kprof: a page, rows, a timeline, an array or a cubin.
  other,   ///< Plain text, an empty file, or no regular file at all.
};

FileKind kind_of_file(const std::filesystem::path& path);

}  // namespace kprof
