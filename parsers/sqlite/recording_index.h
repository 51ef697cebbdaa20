#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "parsers/sqlite/recording_snapshot.h"
#include "trace/interval.h"

namespace kprof {

/// What must be known of all of a recording before a part of it can be read. It comes from the small tables,
/// and from one pass over a few columns of the launches.
struct RecordingIndex {
  struct Step : Interval {
    std::int64_t number;
  };

  /// Launches are written as CUPTI hands them over, in no useful order. So each block of rows notes what it
  /// holds.
  struct LaunchBlock {
    RowRange rows;
    Interval correlations{INT64_MAX, absent};
    Interval starts{max_time, -max_time};  ///< `-max_time` stands for none.
    std::vector<Interval> captures;        ///< The correlations that its graph nodes were captured under.
  };
  static constexpr std::int64_t block_rows = 1024;

  std::vector<Step> steps;
  std::vector<LaunchBlock> launch_blocks;
  std::unordered_set<std::int64_t> captured_calls;
  std::int64_t launch_count = 0;
  Total launch_duration = 0;
  std::optional<Nanoseconds> first_launch;
  Nanoseconds host_end = -max_time;

  std::vector<std::string> source_files;
  bool program_marks_steps = false;
  Excerpt whole;  ///< What each excerpt is told of the rest.
  bool uses_gloo = false;
};

/// The median start of so many rows is no garbled time.
inline constexpr std::int64_t rows_in_a_probe = 5;

RecordingIndex index_of(RecordingSnapshot& file);

/// The recorder writes ranges and calls as they begin. This tries a sample of them.
bool is_in_order_of_time(RecordingSnapshot& file);

/// The self time of all ops, from a pass over four columns. Nothing if that cannot tell.
std::optional<Total> time_in_ops(RecordingSnapshot& file, const RecordingIndex& index);

}  // namespace kprof
