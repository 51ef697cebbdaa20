#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/diagnostics.h"
#include "parsers/input/line_reader.h"
#include "parsers/input/local_numbers.h"

namespace kprof {

/// Streams the rows of a profiler's CSV, also after a spreadsheet has saved it again.
///
///     CsvTable table(source, key_columns, diagnostics);
///     const CsvTable::Column start = table.column("Start");
///     while (table.next_row()) use(table.integer(start));
///
/// The header is the first line that has all the key columns, in any order and letter case, parted by commas,
/// semicolons or tabs. Whatever stands above it is skipped, as are empty rows and log lines (`==PROF== ...`)
/// below it. A later header starts another table, as in files that were joined.
class CsvTable {
 public:
  using Names = std::span<const std::string_view>;
  enum class Column : std::size_t {};

  /// Whether one of these lines is such a header.
  static bool has_header(std::string_view text, Names key_columns);

  /// Reads up to the header, and throws FileError if there is none. The arguments outlive the table.
  CsvTable(ByteSource& source, Names key_columns, Diagnostics& diagnostics);
  ~CsvTable();
  CsvTable(const CsvTable&) = delete;
  CsvTable& operator=(const CsvTable&) = delete;

  /// The column may be missing. Its cells are then empty, as are those past the end of a short row.
  Column column(std::string_view name);
  bool has(Column column) const;
  const std::vector<std::string>& header() const { return header_; }
  /// How many headers have been read.
  int table_number() const { return table_number_; }

  /// False at the end. A last row that was cut off is left out, and noted as `cut_short`.
  bool next_row();
  std::int64_t line() const { return lines_.number(); }

  /// Without the spaces around it. Valid until the next row.
  std::string_view text(Column column) const;
  /// See LocalNumbers for what these accept, and when they throw.
  std::optional<std::int64_t> integer(Column column) { return numbers_.integer(text(column), line()); }
  std::optional<double> real(Column column) { return numbers_.real(text(column), line()); }

 private:
  class Splitter;
  struct Selected {
    std::string name;
    std::size_t position;
  };

  static std::unique_ptr<Splitter> split_header(std::string_view line, Names key_columns);
  bool start_table(std::string_view line);
  std::size_t position_of(std::string_view name) const;
  bool is_whole_row();

  ByteSource& source_;
  Names key_columns_;
  Diagnostics& diagnostics_;
  LineReader lines_{source_};
  LocalNumbers numbers_;
  std::unique_ptr<Splitter> splitter_;
  std::vector<std::string> header_;
  std::vector<Selected> selected_;
  std::string header_sign_;  // a key column as the header spells it
  std::size_t fewest_cells_ = 0;
  int table_number_ = 0;
  bool is_cut_ = false;
};

}  // namespace kprof
