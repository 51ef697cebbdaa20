#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "reports/grouping.h"

namespace kprof {

/// A way to cut launches into rows. The lists of columns are written as on the command line.
struct View {
  std::string_view name;
  std::string_view help;
  std::string_view keys;           ///< Empty for the view whose rows are single launches.
  std::string_view table_columns;  ///< What people see unless they choose.
  std::string_view order;

  bool is_grouped() const { return !keys.empty(); }
  bool has(const Column& column) const;
};

struct SortKey {
  const Column* column;
  bool descending;
};

std::span<const View> all_views();

/// These throw UsageError, with the valid names.
const View& find_view(std::string_view name);
/// Reads "op,duration_ns". "all" stands for every column of the view.
Columns parse_columns(const View& view, std::string_view names);
/// Reads "flops" or "op:desc,duration_ns:asc".
std::vector<SortKey> parse_order(const View& view, std::string_view keys);

}  // namespace kprof
