#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/sqlite.h"
#include "parsers/input/progress.h"
#include "trace/interval.h"

// The `trace_` tables of an exported database hold a Trace as it was read. The further ranks of a merged file
// are in `trace1_`, `trace2_` and so on. docs/export.md describes the file.

namespace kprof {

/// Marks a database as an export, and fills those tables for one trace.
class StoredTraceWriter {
 public:
  /// Stores all but the events. `position` counts the file's traces.
  StoredTraceWriter(Database& database, const Trace& trace, std::size_t position);

  /// Stores the events that the host began in that time, of the trace or of its next excerpt.
  void add(const Trace& trace, Interval time);
  /// Stores those kernels' measurements, once those of `--counters` have been joined to it.
  void add_measurements(const Trace& trace, Interval time);

 private:
  struct Ids {
    ById<StringId, StringId> strings;
    ById<ArgumentsId, ArgumentsId> arguments;
    ById<ThreadId, ThreadId> threads;
  };

  Ids store_shared_parts(const Trace& trace);

  Database& database_;
  std::string prefix_;
  // The ids of the rows so far.
  std::unordered_map<std::string, std::int64_t> strings_;
  std::unordered_map<std::string, std::int64_t> arguments_;
  std::map<Thread, std::int64_t> threads_;
  std::unordered_map<std::int64_t, ApiCallId> captured_calls_;  // by correlation
};

/// Of the file that starts with `head`.
bool is_export(std::string_view head);

/// Throws FileError for a later version of the format.
std::vector<Trace> read_stored_traces(const Database& database, const ReadProgress& progress);

}  // namespace kprof
