#pragma once

#include <cstdint>
#include <optional>

#include "aggregate/source.h"

namespace kprof {

/// When and where a file was recorded, whatever the filters. It tells the files of two runs apart.
struct Provenance {
  /// Unix time, where the file tells how its clock was set. Both are missing in a format without a clock.
  std::optional<Nanoseconds> start;
  std::optional<Nanoseconds> end;
  std::optional<Nanoseconds> command_start;
  std::int64_t first_step = absent;
  std::int64_t last_step = absent;
  std::int64_t device = absent;  ///< Of the first launch.
  std::int64_t launches = 0;
  Total duration = 0;  ///< Of all its launches.

  bool operator==(const Provenance&) const = default;
  /// Takes in a later piece of the same trace.
  void extend(const Provenance& later);
};

Provenance provenance_of(const Source& source);

}  // namespace kprof
