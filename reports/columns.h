#pragma once

#include <span>
#include <string_view>

#include "reports/launch_ref.h"
#include "reports/table.h"
#include "reports/totals.h"

namespace kprof {

/// The one description of a report's column.
struct Column {
  Heading heading;
  /// Null for a column that only groups have.
  Cell (*of_launch)(const LaunchRef&) = nullptr;
  /// `whole` sums the report's files, before any filter. Without this function a group shows the value that
  /// all its launches share, if there is one.
  Cell (*of_group)(const Totals& group, const Totals& whole) = nullptr;
  bool in_groups = true;
};

/// In the order that CSV and JSON have them. New ones go at the end.
std::span<const Column> all_columns();

/// Null if there is none. Letter case does not matter.
const Column* find_column(std::string_view name);

}  // namespace kprof
