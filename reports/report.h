#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "reports/digest.h"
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
  Needs needs() const;
};

/// The query's rows, up to `max_rows`. Its view is a grouped one that the digest has, or else the launch view
/// of `launches`. The table borrows from both.
Table table_of(const Query& query, const Digest& digest, std::size_t max_rows = SIZE_MAX,
               std::span<const LaunchRef> launches = {});

/// Answers a query over any number of files. Only the launch view keeps them.
class Report {
 public:
  explicit Report(Query query);

  void add(std::unique_ptr<const Source> source);

  /// With no more than `max_rows` of the query's rows. Valid while the report lives and nothing is added.
  Table table(std::size_t max_rows = SIZE_MAX) const {
    return table_of(query_, digest_, max_rows, launches_);
  }

 private:
  Query query_;
  Digest digest_;
  std::vector<std::unique_ptr<const Source>> sources_;
  std::vector<LaunchRef> launches_;
};

}  // namespace kprof
