#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/diagnostics.h"
#include "core/sqlite.h"
#include "parsers/input/progress.h"

namespace kprof {

/// One row of a table, by column name. Profilers add, move and drop columns between versions, so a column
/// that the table lacks reads as NULL.
class TableRow {
 public:
  TableRow(const Statement& statement, const std::vector<std::string>& columns)
      : statement_(statement), columns_(columns) {}

  std::optional<std::int64_t> integer(std::string_view column) const;
  /// `absent` for NULL and for a negative number.
  std::int64_t natural(std::string_view column) const;
  /// As are those of a page that the end of the file cuts in two.
  bool is_blank() const;
  /// The number times `unit`. Zero for NULL, and for what is no plausible amount.
  std::int64_t amount(std::string_view column, std::int64_t unit = 1) const;
  std::string_view bytes(std::string_view column) const;

 private:
  std::optional<int> position_of(std::string_view column) const;

  const Statement& statement_;
  const std::vector<std::string>& columns_;
};

/// Reads whole tables of a profiler's database, and all that can be reached of damaged ones.
class TableScanner {
 public:
  TableScanner(const Database& database, Diagnostics& diagnostics, const ReadProgress& progress)
      : database_(database), diagnostics_(diagnostics), progress_(progress) {}

  /// A table that is missing has no rows. `table` goes into SQL, so it must be a plain identifier.
  void scan(std::string_view table, const std::function<void(const TableRow&)>& visit);

 private:
  const Database& database_;
  Diagnostics& diagnostics_;
  const ReadProgress& progress_;
  std::uint64_t rows_scanned_ = 0;
};

/// A table of strings that other tables refer to by id.
class StringTable {
 public:
  StringTable(TableScanner& scanner, std::string_view table, std::string_view id_column,
              std::string_view text_column = "value");

  /// Empty for NULL and for an id that is not there.
  std::string_view operator[](std::optional<std::int64_t> id) const;

 private:
  std::unordered_map<std::int64_t, std::string> strings_;
};

}  // namespace kprof
