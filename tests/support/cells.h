#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "reports/report.h"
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

/// What a user would see of an analysis.
inline Rows rows_of(Analysis analysis, std::string_view columns, std::string_view by = "launch",
                    const Filter& filter = {}) {
  const View& view = find_view(by);
  Report report({.view = &view, .columns = parse_columns(view, columns), .filter = filter});
  report.add(std::make_unique<const Source>("test", std::move(analysis)));
  return rows_of(report.table());
}

inline Rows rows_of(Scene& scene, std::string_view columns, std::string_view by = "launch",
                    const Filter& filter = {}) {
  return rows_of(scene.analyse(), columns, by, filter);
}

}  // namespace kprof
