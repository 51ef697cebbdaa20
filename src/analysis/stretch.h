#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "analysis/wall_time.h"

// A long recording is analysed one stretch at a time. Each is read with a margin on both sides, so that all
// that bears on its steps is there, but it speaks only for the time that it owns:
//
//     steps      0   1   2   3   4   5   6   7   8   9   10  11
//     first    [ own own own own own ·   ·  ]
//     second               [ ·   ·   own own own own ·   ·  ]
//
// A call belongs to the stretch in which the host made it, and so does all of that step's time on the device.
// What is in a margin goes to a window of its own, which no report counts.

namespace kprof {

struct LiveBlocks;

/// The step that holds this moment has this number. Later ones count on from it.
struct StepAnchor {
  Nanoseconds time = 0;
  std::int64_t number = 0;
};

/// What one stretch tells the next: where to begin, and the little that a margin cannot show.
struct Handover {
  Nanoseconds margin_start = -max_time;
  Nanoseconds start = -max_time;
  std::int64_t step = absent;  ///< That begins there.
  std::optional<StepAnchor> anchor;
  std::size_t most_lead = SIZE_MAX;  ///< See `part_evaluation`.
  Nanoseconds end_of_start_up = -max_time;
  std::shared_ptr<const LiveBlocks> live_blocks;  ///< At `start`. Null if there are none.

  bool is_first() const { return start == -max_time; }
};

}  // namespace kprof
