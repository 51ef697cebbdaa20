#pragma once

#include <map>
#include <vector>

#include "record/common/events.h"
#include "record/writer/string_table.h"

namespace kprof::record {

/// Writes raw_ranges, in the order in which they began. A range that is open at a flush is written without a
/// duration and completed later, so that a crash loses no more of a long range than of a short one.
class RangeTable {
 public:
  RangeTable(const Database& database, StringTable& strings);

  void begin(const event::RangeBegin& range, Strings strings);
  void end(const event::RangeEnd& range);
  void end_all(Nanoseconds time);
  void mark(const event::Mark& mark, Strings strings);

  struct Surroundings {
    RowId range;
    RowId op;
  };
  /// The innermost range and op around a CUDA call that `thread` is making.
  Surroundings hold_call(ThreadId thread);

  /// From now on, leaves out ops that make no CUDA call and that no backward op refers to: most of them.
  void keep_only_gpu_ops() { keeps_every_op_ = false; }

  void flush();

  std::int64_t rows_written() const { return rows_written_; }

 private:
  struct Row {
    RowId parent;
    recording::RangeKind kind;
    RowId name;
    ThreadId thread;
    Nanoseconds start;
    std::optional<Nanoseconds> duration;
    RowId arguments;
    std::optional<std::int64_t> sequence;
    std::optional<std::int64_t> forward_thread;
    RowId source;
    RowId domain;
    bool is_needed;
  };

  struct OpenRange {
    RangeId id;
    std::int64_t row;
    Nanoseconds start;
    bool is_op;
  };
  using Stack = std::vector<OpenRange>;

  Row& add_row(const Stack& stack, ThreadId thread, Nanoseconds time, std::string_view domain);
  Row* unwritten(RowId row);
  bool end_in(Stack& stack, const event::RangeEnd& range);
  void close(const OpenRange& range, Nanoseconds time);

  StringTable& strings_;
  Statement insert_;
  Statement complete_;
  std::map<ThreadId, Stack> stacks_;
  std::vector<Row> rows_;  // not yet written
  std::int64_t first_row_ = 1;
  std::int64_t rows_written_ = 0;
  bool keeps_every_op_ = true;
};

}  // namespace kprof::record
