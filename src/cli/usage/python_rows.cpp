#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/usage/usage.h"
#include "reports/tables/diff_table.h"
#include "reports/tables/memory_views.h"

namespace kprof::usage {
namespace {

constexpr std::string_view introduction =
    R"("""The types of rows. The `--help` of `kprof report`, `whatif` and `diff` says what each column means.

A row has the columns of its view, or those that `columns` names. An unknown figure is None, never 0.
docs/write_reference.py writes this file from the program's own columns.
"""

from typing import TypedDict
)";

std::string_view type_of(Unit unit) {
  if (unit == Unit::text) return "str";
  constexpr std::array reals{Unit::rate, Unit::share, Unit::efficiency, Unit::share_change};
  return std::ranges::count(reals, unit) > 0 ? "float" : "int";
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
  return fmt::format("{}{}{}{}{}{}{}{}{}", introduction, typed_dict("Row", all_headings()),
                     typed_dict("Finding", advice_view().schema.headings),
                     typed_dict("Idle", idle_view().schema.headings),
                     typed_dict("PathRow", critical_path_view().schema.headings),
                     typed_dict("Prediction", prediction_schema().headings),
                     typed_dict("Change", diff_schema().headings), typed_dict("MemoryRow", memory_headings()),
                     typed_dict("MemoryFinding", memory_advice_view().schema.headings));
}

}  // namespace kprof::usage
