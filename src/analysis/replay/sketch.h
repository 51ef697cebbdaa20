#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/replay/replay.h"

// What a rank's peers need of one of its steps is when it starts each collective, given when the earlier ones
// ended. A sketch has that and no more, so its size follows the collectives and not the launches.
//
// All is in delays against the trace, so hosts need not share a clock. A row is delayed by the greatest of
// `delay of a port + offset` over its terms. The ports are the two sides at the step's start, and then the
// rows. The port of a collective's row is that collective's end.

namespace kprof::replay {

struct Sketch {
  static constexpr std::int32_t first_row_port = 2;

  /// Row by row. The last two rows are the sides at the step's end.
  std::vector<std::int32_t> row_ends;
  std::vector<std::int32_t> ports;
  std::vector<double> offsets;
  /// For each collective.
  std::vector<std::int32_t> rows;
  std::vector<double> factors;
  KPROF_FIELDS(row_ends, ports, offsets, rows, factors)

  /// A stored one may not be.
  bool is_sound(std::size_t collectives) const;
};

Sketch sketch_of(const Graph& graph, const Run& step, const Scenario& scenario);

/// A part of the paths that were measured, up to the end of a collective or to where paths part.
struct Leg {
  std::int32_t from = 0;  ///< A side, or `first_row_port` + an earlier leg.
  std::int32_t collective =
      absent;  ///< That it ends with. Its name is the first, and its own time is not here.
  std::vector<std::int32_t> names;  ///< Places in `SharedStep::names`.
  std::vector<double> times;
  KPROF_FIELDS(from, collective, names, times)
};

/// What holds for a step in every scenario.
struct SharedStep {
  std::int64_t number = absent;
  bool is_alone = false;
  double measured = 0;
  double replayed = 0;
  Nanoseconds epoch = 0;
  std::array<Nanoseconds, 2> in{};
  std::array<Nanoseconds, 2> out{};
  /// For each collective.
  std::vector<Nanoseconds> ends;
  std::vector<Nanoseconds> durations;
  /// Only if the critical path is asked for. The last two lead to the end of each side.
  std::vector<Leg> legs;
  std::vector<PathName> names;
  KPROF_FIELDS(number, is_alone, measured, replayed, epoch, in, out, ends, durations, legs, names)

  bool is_sound() const;
};

std::size_t count_collectives(const Graph& graph, const Run& run);
SharedStep shared_step_of(const Graph& graph, const Run& step, bool with_legs);

}  // namespace kprof::replay
