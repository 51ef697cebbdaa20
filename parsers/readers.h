#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/sqlite.h"
#include "parsers/input/input_stream.h"
#include "parsers/sqlite/plain_database.h"
#include "trace/trace.h"

namespace kprof {

/// A file that is about to be read, unpacked if it was compressed.
struct TraceFile {
  const std::filesystem::path& path;
  const ReadProgress& progress;
  unsigned threads;
  InputStream input = open_input(path, progress);
  std::optional<PlainDatabase> plain;  ///< If it is SQLite.
  std::optional<Database> database;    ///< If that is no recording.

  /// Its beginning, without a byte order mark and white space.
  std::string_view text() const;
};

struct Reader {
  std::string_view name;  ///< For the list of what kprof reads.
  bool (*recognises)(const TraceFile&);
  std::vector<Trace> (*read)(TraceFile&);
};

/// In the order that they are tried.
std::span<const Reader> all_readers();

}  // namespace kprof
