#pragma once

#include <cstddef>

#include "core/error.h"

namespace kprof {

/// Far beyond what any profiler writes. A file past one of these is refused.
inline constexpr std::size_t max_json_nesting = 1000;
inline constexpr std::size_t max_record_bytes = 64 << 20;  ///< One event, metadata value or line.

inline FileError record_too_long(std::size_t offset) {
  return FileError{"the string or record at byte {} is longer than the limit of {} MiB", offset,
                   max_record_bytes >> 20};
}

}  // namespace kprof
