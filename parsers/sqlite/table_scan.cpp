#include "parsers/sqlite/table_scan.h"

#include <algorithm>

#include "trace/trace.h"

namespace kprof {

std::optional<int> TableRow::position_of(std::string_view column) const {
  const auto found = std::ranges::find(columns_, column);
  if (found == columns_.end()) return std::nullopt;
  return static_cast<int>(found - columns_.begin());
}

std::optional<std::int64_t> TableRow::integer(std::string_view column) const {
  const std::optional<int> position = position_of(column);
  return position ? statement_.integer(*position) : std::nullopt;
}

std::int64_t TableRow::natural(std::string_view column) const {
  return std::max<std::int64_t>(integer(column).value_or(absent), absent);
}

bool TableRow::is_blank() const {
  for (int column = 0; column < std::ssize(columns_); ++column) {
    if (statement_.integer(column) || !statement_.bytes(column).empty()) return false;
  }
  return true;
}

std::int64_t TableRow::amount(std::string_view column, std::int64_t unit) const {
  const std::int64_t number = natural(column);
  return number > 0 && number <= INT64_MAX / unit ? number * unit : 0;
}

std::string_view TableRow::bytes(std::string_view column) const {
  const std::optional<int> position = position_of(column);
  return position ? statement_.bytes(*position) : std::string_view();
}

void TableScanner::scan(std::string_view table, const std::function<void(const TableRow&)>& visit) {
  const std::vector<std::string> columns = database_.columns_of(table);
  if (columns.empty()) return;
  std::optional<std::int64_t> last_rowid;
  std::uint64_t rows = 0;
  const auto read_all = [&](const std::string& order) {
    try {
      Statement query = database_.prepare(fmt::format("SELECT *, rowid FROM {} {}", table, order));
      while (query.step()) {
        if (TableRow(query, columns).is_blank()) continue;
        visit(TableRow(query, columns));
        last_rowid = query.integer(static_cast<int>(columns.size()));
        ++rows;
        if (progress_ && ++rows_scanned_ % 4096 == 0) progress_({rows_scanned_, std::nullopt, "rows"});
      }
      return true;
    } catch (const CorruptDatabase&) {
      return false;
    }
  };
  if (read_all("ORDER BY rowid")) return;
  // The rows beyond a bad page can still be reached from the other end.
  read_all(fmt::format("WHERE rowid > {} ORDER BY rowid DESC", last_rowid.value_or(-1)));
  diagnostics_.note(Anomaly::damaged_table, fmt::format("{}, of which {} rows were saved", table, rows));
}

StringTable::StringTable(TableScanner& scanner, std::string_view table, std::string_view id_column,
                         std::string_view text_column) {
  scanner.scan(table, [&](const TableRow& row) {
    if (const auto id = row.integer(id_column)) strings_.emplace(*id, row.bytes(text_column));
  });
}

std::string_view StringTable::operator[](std::optional<std::int64_t> id) const {
  const auto found = id ? strings_.find(*id) : strings_.end();
  return found == strings_.end() ? std::string_view() : found->second;
}

}  // namespace kprof
