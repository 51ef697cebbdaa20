#pragma once

#include <string>
#include <unordered_map>

#include "parsers/markers/marker_importer.h"
#include "parsers/sqlite/recording_snapshot.h"

namespace kprof {

/// Turns rows of a recording into a Trace. Calls must come first, and in order.
class RecordingRows {
 public:
  // Each list begins with the start, and the duration if there is one.
  static constexpr std::string_view call_columns = "start, duration, name, thread";
  static constexpr std::string_view launch_columns =
      "start, duration, correlation, capture, kind, name, device, stream, graph, graph_node, bytes, grid_x, "
      "grid_y, grid_z, block_x, block_y, block_z, registers, shared_bytes, matrix_instruction";
  static constexpr std::string_view range_columns =
      "start, duration, thread, sequence, forward_thread, kind, name, arguments, source, domain, collective";
  static constexpr std::string_view allocation_columns =
      "start, device, allocated, reserved, address, bytes, thread";

  /// Reads what holds for the whole file.
  explicit RecordingRows(RecordingSnapshot& file);

  Trace& trace() { return builder_.trace(); }
  void add_call(const Statement& row, Timing timing, std::int64_t correlation, bool is_captured = false);
  void add_launch(const Statement& row, Timing timing);
  void add_range(const Statement& row, Timing timing);
  void add_allocation(const Statement& row);
  /// Reads those of the calls that have been added, from this one on, and the edges of all graphs.
  void read_dependencies(std::int64_t first_correlation = 0);
  /// Steps that the recorder found by itself end in the middle of the program's own ranges, so they get a
  /// thread of their own.
  void add_step(std::int64_t number, Timing timing);
  /// Ranges that were never closed last until this, or until the end of the last record.
  void close_ranges(Nanoseconds end = -max_time) { markers_.finish(end); }
  Trace finish() && { return std::move(builder_).finish(); }

 private:
  /// The columns of a range from `kind` on. Ranges repeat a few thousand of these millions of times.
  using Label = std::array<std::int64_t, 6>;
  struct LabelHash {
    std::size_t operator()(const Label& label) const;
  };

  std::string_view text(std::int64_t id);
  ThreadId thread(std::int64_t id);
  void read_devices();
  MarkedSpans spans_for(const Label& label);

  RecordingSnapshot& file_;
  TraceBuilder builder_{"kprof recording"};
  MarkerImporter markers_{builder_};
  std::int64_t process_;
  std::pair<std::int64_t, ThreadId> last_thread_{absent, absent};
  std::unordered_map<std::int64_t, std::string> texts_;
  std::unordered_map<std::int64_t, StringId> kernel_names_;
  std::unordered_map<Label, MarkedSpans, LabelHash> labels_;
};

/// How the recording ended, and what its recorder counted.
Diagnostics outcome_of(RecordingSnapshot& file);

inline Timing timing_in(const Statement& row) { return {row.integer(0), row.integer(1)}; }

/// `-max_time` if it has none.
inline Nanoseconds start_of_launch(Timing timing) {
  return is_possible(timing.start) && (*timing.start != 0 || timing.duration > 0) ? *timing.start : -max_time;
}

/// `absent` for NULL and for a negative number.
inline std::int64_t natural(const Statement& row, int column) {
  return std::max<std::int64_t>(row.integer(column).value_or(absent), absent);
}

}  // namespace kprof
