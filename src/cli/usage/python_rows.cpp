#include "cli/usage/python_rows.h"

#include <fmt/format.h>

#include "reports/tables/diff_table.h"
#include "reports/tables/views.h"

namespace kprof::usage {
namespace {

constexpr std::string_view introduction =
    R"("""The types of rows. `kprof report --help` and `kprof diff --help` say what each column means.

A row has the columns of its view, or those that `columns` names. An unknown figure is None, never 0.
docs/write_reference.py writes this file from the program's own columns.
"""

from typing import TypedDict
)";

std::string_view type_of(Unit unit) {
  switch (unit) {
    case Unit::text: return "str";
    case Unit::rate:
    case Unit::share:
    case Unit::efficiency:
    case Unit::share_change: return "float";
    default: return "int";
  }
}

std::string typed_dict(std::string_view name, const std::vector<const Heading*>& headings) {
  std::string text = fmt::format("\n\nclass {}(TypedDict, total=False):\n", name);
  for (const Heading* heading : headings)
    text += fmt::format("    {}: {}{}\n", heading->name, type_of(heading->unit),
                        heading->is_always_known ? "" : " | None");
  return text;
}

}  // namespace

std::string python_rows() {
  std::vector<const Heading*> of_all_views;
  for (const ReportColumn& column : all_columns()) of_all_views.push_back(&column.heading);
  return fmt::format("{}{}{}{}{}", introduction, typed_dict("Row", of_all_views),
                     typed_dict("Finding", advice_view().schema.headings),
                     typed_dict("Idle", idle_view().schema.headings),
                     typed_dict("Change", diff_schema().headings));
}

}  // namespace kprof::usage
