#pragma once

#include <string>
#include <vector>

#include "reports/tables/views.h"
#include "tests/support/scene.h"

namespace kprof {

using Rows = std::vector<std::string>;

/// Each row's cells, joined by "|".
inline Rows rows_of(const Table& table) {
  Rows rows(table.row_count);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t column = 0; column < table.headings.size(); ++column) {
      rows[row].append(column > 0 ? "|" : "").append(plain_text(table.cell(row, column)));
    }
  }
  return rows;
}

/// Returns what `use` makes of a view's table of the source.
auto with_table(const Source& source, std::string_view by, const Choice& choice, const Filter& filter,
                auto use) {
  const View& view = find_view(by);
  const Query query = view.schema.query(choice);
  if (!view.is_grouped()) return use(select(query, table_of_launches(filter.select_in_order(source))));
  Needs needs{.filter = filter};
  view.add_needs(query, needs);
  return use(view.table(query, Digest(needs, source)));
}

/// What a user would see of an analysis.
inline Rows rows_of(Analysis analysis, std::string_view columns, std::string_view by = "launch",
                    const Filter& filter = {}) {
  return with_table({"test", std::move(analysis)}, by, {std::string(columns)}, filter,
                    [](const Table& table) { return rows_of(table); });
}

inline Rows rows_of(Scene& scene, std::string_view columns, std::string_view by = "launch",
                    const Filter& filter = {}) {
  return rows_of(scene.analyse(), columns, by, filter);
}

}  // namespace kprof
