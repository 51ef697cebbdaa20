#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "reports/filter.h"
#include "reports/module_tree.h"
#include "reports/views.h"

namespace kprof {

struct Query {
  const View* view = nullptr;
  Columns columns;
  /// Goes before the view's own. Ties stay in the order they first ran, and modules are a tree only without
  /// it.
  std::vector<SortKey> order;
  std::size_t top = 0;  ///< Zero for all rows.
  Filter filter;

  /// Those that are shown or sorted by.
  Columns needed_columns() const;
};

/// Answers a query over any number of files. Only the launch view keeps them.
class Report {
 public:
  explicit Report(Query query);

  void add(std::unique_ptr<const Source> source);

  /// With no more than `max_rows` of the query's rows. Valid while the report lives and nothing is added.
  Table table(std::size_t max_rows = SIZE_MAX) const;

 private:
  std::size_t row_count() const;
  Cell cell(std::size_t row, const Column& column) const;
  std::vector<std::size_t> sorted_rows() const;

  Query query_;
  Totals whole_;
  std::optional<Grouping> grouping_;
  std::optional<ModuleTree> tree_;  // its nodes are the rows, and those that have launches are groups too
  std::vector<std::unique_ptr<const Source>> sources_;
  std::vector<LaunchRef> launches_;
};

}  // namespace kprof
