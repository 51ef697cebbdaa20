#include "parsers/sqlite/long_recording.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/file.h"
#include "core/statistics.h"
#include "parsers/sqlite/plain_database.h"
#include "parsers/sqlite/recording.h"
#include "parsers/sqlite/recording_rows.h"
#include "parsers/trace_paths.h"

namespace kprof {
namespace {

/// A thread can be held up between taking a time and writing its row, while others write so many.
constexpr std::int64_t most_disorder = 4096;
/// A cost model may look at the ops next to a captured one.
constexpr std::int64_t rows_beside_capture = 256;

bool overlap(Interval a, Interval b) { return a.start <= b.end && b.start <= a.end; }

/// Puts ranges of rows in order, without overlaps, and cuts them off before a row.
std::vector<RowRange> joined(std::vector<RowRange> ranges, std::int64_t before) {
  std::ranges::sort(ranges, {}, &RowRange::first);
  std::vector<RowRange> result;
  for (const RowRange next : ranges) {
    if (next.first >= before) break;
    if (result.empty() || result.back().last + 1 < next.first) result.push_back({next.first, next.first});
    result.back().last = std::clamp(next.last, result.back().last, before - 1);
  }
  return result;
}

}  // namespace

std::unique_ptr<LongRecording> LongRecording::open(const std::filesystem::path& given, std::int64_t most_rows,
                                                   const ReadProgress& progress) {
  if (head_of(given).empty()) return nullptr;  // a pipe can be read only once
  InputStream input = open_input(given);
  if (!is_recording(input.head())) return nullptr;
  const PlainDatabase plain(given, input);
  const std::filesystem::path& path = plain.path();
  constexpr std::uintmax_t least_row_bytes = 8;
  if (std::cmp_less_equal(file_size(path) / least_row_bytes, most_rows)) return nullptr;

  auto recording = std::make_unique<LongRecording>(path, progress);
  RecordingSnapshot& file = recording->file_;
  // Ids have gaps, so they give only a bound.
  for (const char* table : {"raw_ranges", "raw_calls", "raw_launches"}) {
    if (file.select(fmt::format("SELECT rowid FROM {} LIMIT ? OFFSET ?", table), 1, most_rows).empty())
      continue;
    recording->row_count_ =
        std::max(recording->row_count_,
                 std::min<std::int64_t>(file.last_row(table),
                                        static_cast<std::int64_t>(file_size(path) / least_row_bytes)));
  }
  if (recording->row_count_ == 0 || !is_in_order_of_time(file)) return nullptr;
  file.diagnostics.merge(outcome_of(file));
  recording->index_ = index_of(file);
  return recording;
}

LongRecording::LongRecording(const std::filesystem::path& path, const ReadProgress& progress)
    : file_(path, progress),
      ranges_{"raw_ranges", RecordingRows::range_columns},
      calls_{"raw_calls", RecordingRows::call_columns} {}

bool LongRecording::mentions(const std::function<bool(std::string_view)>& test) {
  bool is_found = false;
  file_.scan("raw_strings", "value", {}, [&](const Statement& row, std::int64_t) {
    is_found = test(row.bytes(0)) || test(parse_marker(row.bytes(0)).name);
    return !is_found;
  });
  return is_found;
}

std::optional<Total> LongRecording::total_duration() {
  return index_.whole.has_gpu_work ? index_.launch_duration : time_in_ops(file_, index_);
}

/// When the first of the tables has given its share of rows.
Nanoseconds LongRecording::end_of_excerpt(const Bookmark& from, std::int64_t rows) {
  const auto start_after = [&](const HostTable& table, std::int64_t row, std::int64_t more) {
    const std::vector<Nanoseconds> starts = file_.select(
        fmt::format("SELECT start FROM {} WHERE rowid BETWEEN ? AND {} ORDER BY rowid LIMIT {} OFFSET ?",
                    table.name, file_.last_row(table.name), rows_in_a_probe),
        row, more);
    return starts.empty() ? max_time : std::min(median(starts), max_time);
  };
  const Nanoseconds end =
      std::min(start_after(ranges_, from.ranges.first, rows), start_after(calls_, from.calls.first, rows));
  for (const RecordingIndex::LaunchBlock& block : index_.launch_blocks) {
    if (block.starts.start < from.time) continue;
    rows -= RecordingIndex::block_rows;
    if (rows < 0) return std::min(end, block.starts.end);
  }
  return end;
}

/// The builder has noted what is wrong with the rows since the last time.
void LongRecording::take_notes(Trace& trace, bool counts) {
  if (trace.diagnostics.tallies().empty()) return;
  if (counts) file_.diagnostics.merge(trace.diagnostics);
  trace.diagnostics = {};
}

/// `earlier` has the rows before the bookmark that captures need.
void LongRecording::read_host_rows(HostTable& table, const Bookmark& from, const Bookmark::Rows& rows,
                                   std::vector<RowRange> earlier, Trace& trace, const AddRow& add) {
  table.scanned.clear();
  table.first = rows.first;
  for (const std::int64_t id : rows.open) earlier.push_back({id, id});
  std::int64_t rows_after_end = 0;
  const auto visit = [&](const Statement& row, std::int64_t id) {
    const Timing timing = timing_in(row);
    const Nanoseconds start = is_possible(timing.start) ? *timing.start : from.time;
    const bool is_open = timing.start && !timing.duration && &table == &ranges_;
    const Nanoseconds end =
        is_open ? max_time : start + std::clamp<Nanoseconds>(timing.duration.value_or(0), 0, max_time);
    table.scanned.push_back({{start, end}, id});
    if (start >= end_ && end_ < max_time) return ++rows_after_end < most_disorder;

    rows_after_end = 0;
    const bool is_new = id > table.last_counted;
    if (is_new) table.last_counted = id;
    if (is_new && timing.start && start < from.counted_until)
      file_.diagnostics.note(Anomaly::dropped_records, "out of order");
    add(row, timing, id);
    take_notes(trace, is_new);
    return true;
  };
  for (const RowRange range : joined(std::move(earlier), rows.first))
    file_.scan(table.name, table.columns, range, visit);
  if (!file_.scan(table.name, table.columns, {rows.first, table.last_readable}, visit))
    table.last_readable =
        table.scanned.empty() ? rows.first - 1 : std::max(table.scanned.back().id, rows.first - 1);
}

/// The calls that put into their graphs the nodes that an excerpt may have.
std::vector<RowRange> LongRecording::captures_for(const Bookmark& from) {
  std::vector<RowRange> captures;
  if (index_.captured_calls.empty()) return captures;
  const Interval calls{from.calls.first,
                       end_ == max_time ? INT64_MAX : first_row_after(calls_.name, end_) + most_disorder};
  for (const RecordingIndex::LaunchBlock& block : index_.launch_blocks) {
    const auto is_its_own = [&](std::int64_t call) { return block.correlations.holds(call); };
    if (!overlap(block.correlations, calls) && std::ranges::none_of(from.calls.open, is_its_own)) continue;
    for (const Interval capture : block.captures) captures.push_back({capture.start, capture.end});
  }
  return joined(std::move(captures), INT64_MAX);
}

/// The ranges outside some rows that are around ranges among them.
std::vector<std::int64_t> LongRecording::ancestors_of(RowRange ranges) {
  return file_.select(
      "WITH RECURSIVE up(id) AS (SELECT parent FROM raw_ranges WHERE rowid BETWEEN ?1 AND ?2 AND parent < ?1 "
      "UNION SELECT parent FROM raw_ranges JOIN up USING (id) WHERE parent < id) SELECT id FROM up ORDER BY "
      "id",
      ranges.first, ranges.last);
}

std::vector<RowRange> LongRecording::ranges_around(const std::vector<RowRange>& calls) {
  std::vector<RowRange> ranges;
  for (const RowRange range : calls) {
    const std::vector<std::int64_t> ids =
        file_.select("SELECT range FROM raw_calls WHERE rowid BETWEEN ? AND ?", range.first, range.last);
    if (ids.empty()) continue;
    const auto [first, last] = std::ranges::minmax(ids);
    const RowRange rows{std::max(first, rows_beside_capture) - rows_beside_capture,
                        std::min(last, max_time) + rows_beside_capture};
    ranges.push_back(rows);
    for (const std::int64_t id : ancestors_of(rows)) ranges.push_back({id, id});
  }
  return ranges;
}

bool LongRecording::has_call(std::int64_t correlation) {
  if (correlation == absent || correlation > calls_.last_readable) return false;
  const auto scanned = std::ranges::lower_bound(calls_.scanned, correlation, {}, &HostTable::Row::id);
  if (scanned != calls_.scanned.end() && scanned->id == correlation) return scanned->start >= end_;
  const std::vector<Nanoseconds> start =
      file_.select("SELECT start FROM raw_calls WHERE rowid = ? LIMIT ?", correlation, 1);
  return !start.empty() && is_possible(start.front());
}

/// A launch goes with its call, or by its start if the file has none for it.
void LongRecording::read_launches(const Bookmark& from, RecordingRows& rows) {
  const auto has_read_call = [&calls = rows.trace().api_calls](Interval correlations) {
    const auto call = std::ranges::lower_bound(calls, correlations.start, {}, &ApiCall::correlation);
    return call != calls.end() && call->correlation <= correlations.end;
  };
  const Interval time{from.time, end_ == max_time ? max_time : end_ - 1};
  const auto visit = [&](const Statement& row, std::int64_t /*id*/) {
    const std::int64_t correlation = natural(row, 2);
    const Timing timing = timing_in(row);
    const bool is_of_call = has_read_call({correlation, correlation});
    if (!is_of_call && (!time.holds(start_of_launch(timing)) || has_call(correlation))) return true;
    rows.add_launch(row, timing);
    take_notes(rows.trace(), is_of_call ? correlation > last_counted_correlation_
                                        : start_of_launch(timing) >= counted_until_);
    return true;
  };
  for (const RecordingIndex::LaunchBlock& block : index_.launch_blocks) {
    if (has_read_call(block.correlations) || overlap(block.starts, time))
      file_.scan("raw_launches", RecordingRows::launch_columns, block.rows, visit);
  }
  last_counted_correlation_ = calls_.last_counted;
}

void LongRecording::read_allocations(const Bookmark& from, RecordingRows& rows) {
  const std::string table = "raw_allocations";
  if (!file_.has(table) || file_.last_row(table) == 0) return;
  const RowRange near{std::max<std::int64_t>(first_row_after(table, from.time) - most_disorder, 0),
                      first_row_after(table, end_) + most_disorder};
  file_.scan(table, RecordingRows::allocation_columns, near, [&](const Statement& row, std::int64_t /*id*/) {
    if (row.integer(0) >= from.time && row.integer(0) < end_) rows.add_allocation(row);
    return true;
  });
}

Trace LongRecording::read(const Bookmark& from, std::int64_t rows) {
  end_ = end_of_excerpt(from, rows);
  RecordingRows reader(file_);
  Trace& trace = reader.trace();
  trace.spans.reserve(ranges_.scanned.size());

  const std::vector<RowRange> captures = captures_for(from);
  read_host_rows(calls_, from, from.calls, captures, trace,
                 [&](const Statement& row, Timing timing, std::int64_t id) {
                   reader.add_call(row, timing, id, index_.captured_calls.contains(id));
                 });
  read_launches(from, reader);
  read_allocations(from, reader);
  reader.read_dependencies(from.calls.first);
  read_host_rows(
      ranges_, from, from.ranges, ranges_around(captures), trace,
      [&](const Statement& row, Timing timing, std::int64_t /*id*/) { reader.add_range(row, timing); });
  reader.close_ranges(index_.host_end);
  take_notes(trace, end_ == max_time && counted_until_ < max_time);
  for (const RecordingIndex::Step& step : index_.steps) {
    if (index_.program_marks_steps || std::max(step.start + 1, step.end) <= from.time || step.start >= end_)
      continue;
    reader.add_step(step.number, {step.start, step.length()});
    take_notes(trace, step.start >= counted_until_);
  }

  if (from.time == -max_time)
    origin_ =
        index_.first_launch && trace.origin ? std::min(index_.first_launch, trace.origin) : trace.origin;
  counted_until_ = std::max(counted_until_, end_);
  trace.origin = origin_;
  trace.diagnostics = file_.diagnostics;
  trace.excerpt = index_.whole;
  trace.excerpt->end = end_;
  Trace excerpt = std::move(reader).finish();
  shorten_paths(excerpt, index_.source_files);
  return excerpt;
}

Bookmark::Rows LongRecording::HostTable::rows_from(Interval time) const {
  Bookmark::Rows rows{first};
  for (const Row& row : scanned) {
    if (row.id < first || row.start > time.end) continue;
    rows.first = row.start < time.start ? row.id + 1 : row.id;
    if (row.start >= time.start) break;
  }
  for (const Row& row : scanned) {
    if (row.id < rows.first && row.end > time.start) rows.open.push_back(row.id);
  }
  return rows;
}

Bookmark LongRecording::bookmark_at(Nanoseconds time) const {
  return {time, ranges_.rows_from({time, end_ - 1}), calls_.rows_from({time, end_ - 1})};
}

/// By bisection.
std::int64_t LongRecording::first_row_after(const std::string& table, Nanoseconds time) {
  const std::string sql = fmt::format("SELECT start FROM {} WHERE rowid >= ? ORDER BY rowid LIMIT ?", table);
  RowRange rows{0, std::min(file_.last_row(table), max_time) + 1};
  while (rows.first < rows.last) {
    const std::int64_t middle = rows.first + (rows.last - rows.first) / 2;
    const std::vector<Nanoseconds> starts = file_.select(sql, middle, rows_in_a_probe);
    rows = starts.empty() || median(starts) >= time ? RowRange{rows.first, middle}
                                                    : RowRange{middle + 1, rows.last};
  }
  return rows.first;
}

Bookmark LongRecording::seek(Nanoseconds time) {
  const auto first_row = [&](const HostTable& table) {
    return std::max<std::int64_t>(first_row_after(table.name, time) - most_disorder, 0);
  };
  const std::int64_t range = first_row(ranges_);
  return {time, {range, ancestors_of({range, range + 2 * most_disorder})}, {first_row(calls_)}};
}

}  // namespace kprof
