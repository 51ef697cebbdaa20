#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "reports/filter.h"
#include "reports/views.h"

namespace kprof {

struct Query {
  const View* view = nullptr;
  Columns columns;
  std::vector<SortKey> order;  ///< Ties, and all rows if this is empty, stay in the order they first ran.
  std::size_t top = 0;         ///< Zero for all rows.
  Filter filter;
};

/// Answers a query over any number of files. Only the launch view keeps them.
class Report {
 public:
  explicit Report(Query query);

  void add(std::unique_ptr<const Source> source);

  /// Valid while the report lives and nothing is added.
  Table table() const;

 private:
  Cell cell(std::size_t row, const Column& column) const;
  std::vector<std::size_t> ordered_rows() const;

  Query query_;
  Totals whole_;
  std::optional<Grouping> grouping_;
  std::vector<std::unique_ptr<const Source>> sources_;
  std::vector<LaunchRef> launches_;
};

}  // namespace kprof
