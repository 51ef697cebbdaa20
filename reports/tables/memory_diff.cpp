#include "core/lists.h"
#include "reports/tables/holder_columns.h"
#include "reports/tables/memory_views.h"

namespace kprof {
namespace {

using enum Unit;

struct ChangeRow {
  Holder holder;
  Total before = 0;
  Total after = 0;
};

const SchemaOf<ChangeRow> change_schema("memory_diff", [] {
  auto columns = holder_columns<ChangeRow>();
  append(columns, std::vector<Column<ChangeRow>>{
                      {always({"before_bytes", "Before", bytes, "live at the first run's peak"}),
                       [](const ChangeRow& r) { return Cell(r.before); }},
                      {always({"after_bytes", "After", bytes, "live at the second's"}),
                       [](const ChangeRow& r) { return Cell(r.after); }},
                      {always({"change_bytes", "Change", bytes_change, "after less before"}),
                       [](const ChangeRow& r) { return Cell(r.after - r.before); }}});
  return columns;
}());

}  // namespace

const Schema& memory_diff_schema() { return change_schema; }

Table memory_diff_table(const View& view, const Query& query, const Digest& before, const Digest& after) {
  if (view.name == "step" || view.name == "rank")
    throw UsageError("diff --memory takes --by kind, module, op, source or site");
  std::map<Holder, ChangeRow> by_key;
  for (const auto& [run, side] :
       {std::pair(&before, &ChangeRow::before), std::pair(&after, &ChangeRow::after)}) {
    for (const auto& [holder, held] : run->memory.fullest().at_peak) {
      Holder key = key_in(view.name, holder);
      key.kind = holder.kind;
      by_key.try_emplace(key, key).first->second.*side += held.bytes;
    }
  }
  auto rows = transformed(by_key, [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(rows, std::greater(), [](const ChangeRow& r) {
    return std::max(r.after - r.before, r.before - r.after);
  });
  return change_schema.table(query, std::move(rows));
}

}  // namespace kprof
