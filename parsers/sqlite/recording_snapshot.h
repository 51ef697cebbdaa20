#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/diagnostics.h"
#include "core/sqlite.h"
#include "parsers/input/progress.h"

namespace kprof {

/// The rows of a table from one id to another.
struct RowRange {
  std::int64_t first = 0;
  std::int64_t last = INT64_MAX;
};

/// A recording as of one commit, whatever its writer does next. Rows are only appended, so it is enough to
/// note where each table ended. The file is then locked for one batch of rows at a time.
///
/// Names of tables and columns go into SQL, so they never come from a file.
class RecordingSnapshot {
 public:
  /// Takes a row and its id, and says whether to go on.
  using Visitor = std::function<bool(const Statement&, std::int64_t)>;

  RecordingSnapshot(const std::filesystem::path& path, ReadProgress progress);

  /// Empty if it is not set.
  std::string_view property(std::string_view name) const;
  bool has(const std::string& table) const { return last_rows_.contains(table); }
  std::int64_t last_row(const std::string& table) const { return last_rows_.at(table); }

  /// Visits rows in order, and tells whether they could all be read.
  bool scan(const std::string& table, std::string_view columns, RowRange rows, const Visitor& visit);
  void scan(const std::string& table, std::string_view columns,
            const std::function<void(const Statement&)>& visit);
  /// Of the table of strings. Empty if it is not there.
  std::string text(std::int64_t id);
  /// The numbers in the first column of a query with two parameters. None if it meets damage.
  std::vector<std::int64_t> select(const std::string& sql, std::int64_t first, std::int64_t second);

  Diagnostics diagnostics;  ///< It notes each damaged table here, once.

 private:
  std::int64_t find_last_row(std::string_view table);
  Statement& prepared(const std::string& sql);

  ReadProgress progress_;
  Database database_;
  std::map<std::string, Statement> statements_;
  std::map<std::string, std::int64_t> last_rows_;
  std::map<std::string, std::string, std::less<>> properties_;
  std::set<std::string> damaged_tables_;
  std::uint64_t rows_scanned_ = 0;
};

}  // namespace kprof
