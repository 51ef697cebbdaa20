#pragma once

#include <span>
#include <string_view>

#include "aggregate/digest.h"
#include "reports/tables/columns.h"
#include "reports/tables/schema.h"

namespace kprof {

/// One kind of a report's rows.
struct View {
  using Rows = Table (*)(const View&, const Query&, const Digest&);

  std::string_view name;
  std::string_view help;
  Schema schema;
  std::string_view main_columns;  ///< What people see unless they choose.
  Rows rows = nullptr;            ///< Null for single launches, which no digest has.
  Parts parts;
  // If its rows are launches or groups of them.
  ReportColumns columns;  ///< As in the schema.
  ReportColumns keys;

  bool is_grouped() const { return !keys.empty(); }
  /// With counters, a view of rates shows the measured figures early.
  std::string columns_for_people(bool has_counters) const;
  bool needs_peaks(const Query& query) const;
  void add_needs(const Query& query, Needs& needs) const;
  /// It borrows from the digest, which has those needs.
  Table table(const Query& query, const Digest& digest) const { return rows(*this, query, digest); }
};

/// Those of --by.
std::span<const View> all_views();
/// Throws UnknownName.
const View& find_view(std::string_view name);

const View& advice_view();
const View& idle_view();
const View& critical_path_view();

const Schema& prediction_schema();
/// The one row of `kprof whatif`. Throws UsageError if a change matches nothing.
Table prediction_table(const Query& query, const Digest& digest, std::span<const replay::Change> changes);

/// The launches with all the columns of the launch view. It borrows them.
Table table_of_launches(std::span<const LaunchRef> launches);

/// Those needs, and all that any query of any view can ask of a digest.
Needs with_all_views(Needs needs);

}  // namespace kprof
