#pragma once

#include <cstddef>
#include <cstdint>

#include "core/error.h"

namespace kprof {

/// Far beyond what any profiler writes. A file past one of these is refused.
inline constexpr std::size_t max_record_bytes = 64 << 20;  ///< One event, metadata value or line.
/// Compressed data may grow this many times, once it has given `max_record_bytes`.
inline constexpr std::size_t max_expansion = 500;

constexpr bool expands_too_much(std::uint64_t packed, std::uint64_t unpacked) {
  return unpacked > max_record_bytes && unpacked > max_expansion * packed;
}

inline void check_expansion(std::uint64_t packed, std::uint64_t unpacked) {
  if (!expands_too_much(packed, unpacked)) return;
  throw FileError("it unpacks to more than the limit of {} times its size; if that is right, unpack it first",
                  max_expansion);
}

inline FileError record_too_long(std::size_t offset) {
  return FileError{"the string or record at byte {} is longer than the limit of {} MiB", offset,
                   max_record_bytes >> 20};
}

}  // namespace kprof
