#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "core/diagnostics.h"
#include "core/sqlite.h"
#include "parsers/input/progress.h"

namespace kprof {

/// A recording as of one commit, whatever its writer does next. Rows are only appended, so it is enough to
/// note where each table ended. The file is then locked for one batch of rows at a time.
class RecordingSnapshot {
 public:
  RecordingSnapshot(const std::filesystem::path& path, Diagnostics& diagnostics,
                    const ReadProgress& progress);

  /// Empty if it is not set.
  std::string_view property(std::string_view name) const;

  /// Visits the rows of a table in order. Both strings go into SQL, so they never come from a file.
  void scan(const std::string& table, std::string_view columns,
            const std::function<void(const Statement&)>& visit);

 private:
  void note_extent();

  Diagnostics& diagnostics_;
  const ReadProgress& progress_;
  Database database_;
  std::map<std::string, std::int64_t> last_rows_;
  std::map<std::string, std::string, std::less<>> properties_;
  std::uint64_t rows_scanned_ = 0;
};

}  // namespace kprof
