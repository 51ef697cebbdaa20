#include "parsers/sqlite/recording_index.h"

#include <fmt/format.h>

#include <map>

#include "core/autograd.h"
#include "core/short_paths.h"
#include "core/statistics.h"
#include "core/step_label.h"
#include "parsers/sqlite/recording_rows.h"
#include "trace/recording_schema.h"

namespace kprof {
namespace {

/// Captures whose correlations are nearer than this are read as one.
constexpr std::int64_t capture_reach = 1000;
/// The host's last record ends among so many last rows.
constexpr std::int64_t last_rows = 4096;
constexpr std::int64_t order_samples = 64;

void widen(Interval& interval, std::int64_t value) {
  interval = {std::min(interval.start, value), std::max(interval.end, value)};
}

bool has_range_named(RecordingSnapshot& file, const std::set<std::int64_t>& names) {
  bool is_found = false;
  if (names.empty()) return false;
  file.scan("raw_ranges", "kind, name", {}, [&](const Statement& row, std::int64_t /*id*/) {
    is_found = natural(row, 0) == static_cast<std::int64_t>(recording::RangeKind::range) &&
               names.contains(natural(row, 1));
    return !is_found;
  });
  return is_found;
}

/// No module takes more time than one around it.
std::string longest_module(RecordingSnapshot& file) {
  std::string name;
  for (const std::int64_t id : file.select("SELECT name FROM raw_ranges WHERE kind = ? GROUP BY name ORDER "
                                           "BY total(duration) DESC, min(id) LIMIT ?",
                                           static_cast<std::int64_t>(recording::RangeKind::module), 1))
    name = file.text(id);
  return name;
}

void read_strings(RecordingSnapshot& file, RecordingIndex& index) {
  std::set<std::string> files;
  std::set<std::int64_t> step_labels;
  std::set<std::int64_t> profiler_labels;
  file.scan("raw_strings", "value", {}, [&](const Statement& row, std::int64_t id) {
    const std::string_view text = row.bytes(0);
    if (text.starts_with('[') && text.ends_with(']')) return true;  // arguments, which most of them are
    index.whole.has_updates |= is_optimizer_step(text);
    index.whole.has_backward |= is_autograd_node(text);
    index.uses_gloo |= text.starts_with("gloo:");
    if (is_absolute_path(text) && is_digit(text.back())) files.emplace(file_of_source(text));
    if (step_number(parse_marker(text).name))
      (text.starts_with(profiler_step_prefix) ? profiler_labels : step_labels).insert(id);
    return true;
  });
  index.source_files.assign(files.begin(), files.end());
  index.whole.has_profiler_steps = has_range_named(file, profiler_labels);
  index.program_marks_steps = index.whole.has_profiler_steps || has_range_named(file, step_labels);
}

void note_launch(const Statement& row, RecordingIndex::LaunchBlock& block, RecordingIndex& index) {
  const auto [start, duration] = timing_in(row);
  if (is_possible(duration) && *duration > 0) index.launch_duration += *duration;
  if (is_possible(start) && *start != 0)
    index.first_launch = std::min(*start, index.first_launch.value_or(*start));
  if (natural(row, 2) != absent) widen(block.correlations, natural(row, 2));
  widen(block.starts, start_of_launch({start, duration}));

  const std::int64_t capture = natural(row, 3);
  if (capture == absent) return;
  index.captured_calls.insert(capture);
  const auto near = std::ranges::find_if(block.captures, [&](Interval known) {
    return known.start - capture <= capture_reach && capture - known.end <= capture_reach;
  });
  widen(near != block.captures.end() ? *near : block.captures.emplace_back(Interval{capture, capture}),
        capture);
}

}  // namespace

RecordingIndex index_of(RecordingSnapshot& file) {
  RecordingIndex index;
  read_strings(file, index);
  file.scan("raw_steps", "start, duration, number", [&](const Statement& row) {
    const auto [start, duration] = timing_in(row);
    if (is_possible(start) && is_possible(duration))
      index.steps.push_back({{*start, *start + *duration}, natural(row, 2)});
  });

  file.scan("raw_launches", "start, duration, correlation, capture", {},
            [&](const Statement& row, std::int64_t id) {
              if (index.launch_count++ % RecordingIndex::block_rows == 0)
                index.launch_blocks.push_back({{id, id}});
              index.launch_blocks.back().rows.last = id;
              note_launch(row, index.launch_blocks.back(), index);
              return true;
            });
  for (const char* table : {"raw_ranges", "raw_calls"}) {
    const std::string ends =
        fmt::format("SELECT start + duration FROM {} WHERE rowid <= ? ORDER BY rowid DESC LIMIT ?", table);
    for (const Nanoseconds end : file.select(ends, file.last_row(table), last_rows))
      index.host_end = std::clamp(end, index.host_end, max_time);
  }
  index.whole.has_gpu_work = index.launch_count > 0;
  index.whole.has_step_marks = index.program_marks_steps || !index.steps.empty();
  if (!index.whole.has_step_marks && !index.whole.has_updates) index.whole.main_module = longest_module(file);
  return index;
}

bool is_in_order_of_time(RecordingSnapshot& file) {
  for (const char* table : {"raw_ranges", "raw_calls"}) {
    const std::string sql =
        fmt::format("SELECT start FROM {} WHERE rowid >= ? ORDER BY rowid LIMIT ?", table);
    std::vector<Nanoseconds> starts;
    for (std::int64_t i = 0; i < order_samples; ++i) {
      const std::vector<Nanoseconds> few =
          file.select(sql, file.last_row(table) / order_samples * i, rows_in_a_probe);
      if (std::ssize(few) == rows_in_a_probe) starts.push_back(median(few));
    }
    if (!std::ranges::is_sorted(starts)) return false;
  }
  return true;
}

std::optional<Total> time_in_ops(RecordingSnapshot& file, const RecordingIndex& index) {
  if (index.uses_gloo ||
      file.property(recording::property::torch_arguments) != recording::torch_arguments::full)
    return std::nullopt;
  // Self times add up to the time of the outermost ops.
  std::optional<Total> sum = 0;
  std::map<std::int64_t, Nanoseconds> reached;  // by thread
  file.scan("raw_ranges", "start, duration, kind, thread", {}, [&](const Statement& row, std::int64_t) {
    if (natural(row, 2) != static_cast<std::int64_t>(recording::RangeKind::op)) return true;
    const auto [start, duration] = timing_in(row);
    if (!is_possible(start) || !is_possible(duration) || *duration < 0) sum.reset();
    if (!sum) return false;
    Nanoseconds& end = reached.try_emplace(natural(row, 3), -max_time).first->second;
    if (*start + *duration / 2 <= end) return true;
    *sum += *duration;
    end = *start + *duration;
    return true;
  });
  return sum;
}

}  // namespace kprof
