#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "parsers/sqlite/recording_index.h"
#include "parsers/trace_builder.h"

namespace kprof {

class RecordingRows;

/// Where in a recording an excerpt begins.
struct Bookmark {
  /// For ranges, or for calls.
  struct Rows {
    std::int64_t first = 0;
    std::vector<std::int64_t> open;  ///< Earlier ones that have not ended.
  };

  Nanoseconds time = -max_time;
  Rows ranges;
  Rows calls;
  Nanoseconds counted_until = -max_time;  ///< An earlier row that turns up only now is too late to count.
};

/// Reads a recording that is too long to hold, one excerpt at a time. An excerpt has all that the host did in
/// some time, all that this launched, and the captures of the graphs that it replayed.
class LongRecording {
 public:
  /// Null if the file is no recording, has at most so many rows, or is not in order of time.
  static std::unique_ptr<LongRecording> open(const std::filesystem::path& given, std::int64_t most_rows,
                                             const ReadProgress& progress);
  LongRecording(const std::filesystem::path& path, const ReadProgress& progress);

  const RecordingIndex& index() const { return index_; }
  /// About so many rows of its longest table.
  std::int64_t row_count() const { return row_count_; }
  bool mentions(const std::function<bool(std::string_view)>& test);
  /// Of all its launches, or host rows. Nothing if only an analysis can tell.
  std::optional<Total> total_duration();

  /// No table gives it many more than `rows`. Its diagnostics are those of all that has been read so far,
  /// with each row counted once however often it is read.
  Trace read(const Bookmark& from, std::int64_t rows);

  /// For a time within the excerpt that was read last.
  Bookmark bookmark_at(Nanoseconds time) const;
  /// For any time. It misses a range that is open then, if no later row of the next few is inside it.
  Bookmark seek(Nanoseconds time);

 private:
  /// What has been read of the ranges, or of the calls.
  struct HostTable {
    struct Row : Interval {
      std::int64_t id;
    };

    std::string name;
    std::string_view columns;
    std::vector<Row> scanned;  ///< For the last excerpt.
    std::int64_t first = 0;    ///< Of its bookmark.
    std::int64_t last_counted = absent;
    std::int64_t last_readable = INT64_MAX;  ///< Damage hides the later ones.

    Bookmark::Rows rows_from(Interval time) const;
  };
  using AddRow = std::function<void(const Statement&, Timing, std::int64_t id)>;

  Nanoseconds end_of_excerpt(const Bookmark& from, std::int64_t rows);
  void read_host_rows(HostTable& table, const Bookmark& from, const Bookmark::Rows& rows,
                      std::vector<RowRange> earlier, Trace& trace, const AddRow& add);
  std::int64_t first_row_after(const std::string& table, Nanoseconds time);
  std::vector<RowRange> captures_for(const Bookmark& from);
  std::vector<RowRange> ranges_around(const std::vector<RowRange>& calls);
  bool has_call(std::int64_t correlation);
  void read_launches(const Bookmark& from, RecordingRows& rows);
  void read_allocations(const Bookmark& from, RecordingRows& rows);
  std::vector<std::int64_t> ancestors_of(RowRange ranges);
  void take_notes(Trace& trace, bool counts);

  RecordingSnapshot file_;
  RecordingIndex index_;
  std::int64_t row_count_ = 0;
  HostTable ranges_;
  HostTable calls_;
  Nanoseconds end_ = -max_time;  // of the last excerpt
  Nanoseconds counted_until_ = -max_time;
  std::int64_t last_counted_correlation_ = absent;
  std::optional<Nanoseconds> origin_;
};

}  // namespace kprof
