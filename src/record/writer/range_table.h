#pragma once

#include <map>
#include <vector>

#include "record/writer/packed_ranges.h"

namespace kprof::record {

/// Writes ranges, in the order in which they began. A range that is open at a flush is written without a
/// duration and completed later, so that a crash loses no more of a long range than of a short one.
class RangeTable {
 public:
  RangeTable(const Database& database, StringTable& strings) : labels_(strings), packed_(database) {}

  void begin(const event::RangeBegin& range, Strings strings);
  void begin(const event::OpBegin& op, std::string_view encoded);
  void end(const event::RangeEnd& range);
  void end_all(Nanoseconds time);
  void mark(const event::Mark& mark, Strings strings);

  struct Surroundings {
    RowId range;
    RowId op;
  };
  /// The innermost range and op around a CUDA call or an allocation that `thread` is making.
  Surroundings hold_call(ThreadId thread);

  /// From now on, leaves out ops that make no CUDA call and that no backward op refers to: most of them.
  void keep_only_gpu_ops() { keeps_every_op_ = false; }

  void flush();

  std::int64_t rows_written() const { return first_row_ - 1; }

 private:
  struct Row : RangeRow {
    bool is_needed = true;
  };

  struct OpenRange {
    RangeId id;
    std::int64_t row;
    Nanoseconds start;
    bool is_op;
  };
  using Stack = std::vector<OpenRange>;

  Row& add_row(const LabelledRange& range, ThreadId thread, Nanoseconds time);
  void open(RangeId id, const LabelledRange& range, ThreadId thread, Nanoseconds time);
  Row* unwritten(RowId row);
  bool end_in(Stack& stack, const event::RangeEnd& range);
  void close(const OpenRange& range, Nanoseconds time);

  Labels labels_;
  PackedRanges packed_;
  std::map<ThreadId, Stack> stacks_;
  std::vector<Row> rows_;  // not yet written
  std::int64_t first_row_ = 1;
  bool keeps_every_op_ = true;
};

}  // namespace kprof::record
