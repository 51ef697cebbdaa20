#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "reports/tables/table.h"

namespace kprof {

// The one engine behind every command's rows. A Schema turns what the user typed into a Query, before
// anything is read. Whoever has the rows then offers them as a table with all the schema's columns, and
// `select` picks, sorts and cuts that.

/// Which rows and columns to show, as written on the command line.
struct Choice {
  std::string columns = "all";
  std::string order;                ///< "flops" or "op:desc,duration_ns:asc"
  std::size_t top = 0;              ///< Zero for all rows.
  std::size_t max_rows = SIZE_MAX;  ///< What fits a screen. Rows beyond it are counted as omitted.
};

struct SortKey {
  std::size_t column;
  bool descending;
};

/// A choice that has been checked. Columns go by their places in the schema.
struct Query {
  std::vector<std::size_t> columns;
  std::vector<SortKey> order;  ///< The user's, and then the schema's own. Ties keep their places.
  bool is_reordered = false;   ///< The user gave an order.
  std::size_t top = SIZE_MAX;
  std::size_t max_rows = SIZE_MAX;

  /// Those that are shown or sorted by.
  std::vector<std::size_t> needed_columns() const;
  std::size_t most_rows() const { return std::min(top, max_rows); }
};

/// The columns of one kind of row.
struct Schema {
  std::string_view view;
  std::vector<const Heading*> headings;
  std::string_view order;
  std::string label = std::string(view);  ///< For errors.
  /// Throws if it has more to say of a name than that there is no such column.
  void (*refuse)(std::string_view name) = nullptr;

  /// Letter case does not matter. Throws UsageError.
  Query query(const Choice& choice = {}) const;
};

/// The rows of `all` that the query shows, in its order. Unknown values sort last either way.
std::vector<std::size_t> rows_shown(const Query& query, const Table& all);
/// Those rows, with the query's columns.
Table select(const Query& query, const Table& all, std::vector<std::size_t> rows);
inline Table select(const Query& query, const Table& all) {
  return select(query, all, rows_shown(query, all));
}

/// The one description of a column of rows that are worked out whole, such as findings.
template <typename Row>
struct Column {
  Heading heading;
  Cell (*cell)(const Row&);  ///< Text may point into the row, and may be empty.
};

template <typename Row>
class SchemaOf : public Schema {
 public:
  SchemaOf(std::string_view name, std::vector<Column<Row>> columns)
      : Schema{name}, columns_(std::move(columns)) {
    for (const Column<Row>& column : columns_) headings.push_back(&column.heading);
  }
  SchemaOf(const SchemaOf&) = delete;
  SchemaOf& operator=(const SchemaOf&) = delete;

  /// These keep the rows.
  Table table(const Query& chosen, std::vector<Row> rows) const {
    return select(chosen, all(std::move(rows)));
  }
  Table all(std::vector<Row> rows) const {
    Table result{view, headings, rows.size()};
    result.cell = [this, kept = std::make_shared<const std::vector<Row>>(std::move(rows))](
                      std::size_t row, std::size_t column) {
      const Cell cell = columns_[column].cell((*kept)[row]);
      return cell == Cell("") ? Cell() : cell;
    };
    return result;
  }

 private:
  std::vector<Column<Row>> columns_;
};

/// The item whose `name` that is, in any letter case. `kind` and `option` are for the error.
const auto& find_named(const auto& items, std::string_view name, std::string_view kind,
                       std::string_view option) {
  std::vector<std::string_view> names;
  for (const auto& item : items) {
    if (equal_ignoring_case(item.name, name)) return item;
    names.push_back(item.name);
  }
  throw UnknownName(name, names, "there is no {} \"{}\"; {} takes {}", kind, name, option,
                    fmt::join(names, ", "));
}

}  // namespace kprof
