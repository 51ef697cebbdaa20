#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "aggregate/grouping.h"
#include "aggregate/stragglers.h"
#include "reports/tables/table.h"

namespace kprof {

/// A group of launches, among the others of its table.
struct GroupRow {
  const Totals& totals;
  Total whole = 0;    ///< The time that shares are of.
  RankWait rank;      ///< If the group is a rank.
  Total repeats = 0;  ///< If it is a module.
};

/// The one description of a column of launches, or of groups of them.
struct ReportColumn {
  /// A group shows the value that all its launches share, if there is one.
  using OfLaunch = Cell (*)(const LaunchRef&);
  using OfTotals = Cell (*)(const Totals&);
  /// For what takes a comparison with other groups.
  using OfRow = Cell (*)(const GroupRow&);
  struct OfBoth {
    OfLaunch launch;
    OfTotals totals;
  };
  enum class Trait : std::uint8_t { none, needs_peaks, sums_subtree };

  Heading heading;
  std::variant<OfLaunch, OfTotals, OfRow, OfBoth> value;
  std::string_view views;  ///< Separated by spaces. Empty for all whose rows have such a value.
  Trait trait = Trait::none;

  bool is_attribute() const { return std::holds_alternative<OfLaunch>(value); }
  bool is_of_launches() const { return is_attribute() || std::holds_alternative<OfBoth>(value); }

  Cell cell(const LaunchRef& ref) const;
  /// For a column that is no attribute.
  Cell cell(const GroupRow& row) const;
  Cell cell(const Grouping& grouping, const Grouping::Group& group, Total whole,
            const RankWait& rank = {}) const;
  Accuracy accuracy(const LaunchRef& ref) const;
  Accuracy accuracy(const Totals& group) const;
};

using ReportColumns = std::vector<const ReportColumn*>;

/// In the order that CSV and JSON have them. New ones go at the end.
std::span<const ReportColumn> all_columns();
std::vector<const Heading*> all_headings();
/// For the summary and the roofline: the op, or the kernel's name where the launch has no op of its own.
const ReportColumn& op_or_kernel_column();

/// Null if there is none. Letter case does not matter.
const ReportColumn* find_column(std::string_view name);
/// Reads one of the program's own lists, such as "op,params".
ReportColumns columns_named(std::string_view names);

/// A grouping from which the keys and the `shown` columns can be read.
GroupBy group_by(const ReportColumns& keys, const ReportColumns& shown);

}  // namespace kprof
