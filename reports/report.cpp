#include "reports/report.h"

#include <algorithm>
#include <numeric>

namespace kprof {

Report::Report(Query query) : query_(std::move(query)) {
  if (!query_.view->is_grouped()) return;
  Columns needed = query_.columns;
  for (const SortKey& key : query_.order) needed.push_back(key.column);
  grouping_.emplace(parse_columns(*query_.view, query_.view->keys), needed);
}

void Report::add(std::unique_ptr<const Source> source) {
  for (const Call& call : source->analysis.calls) whole_.duration += call.duration;
  std::vector<LaunchRef> selected = query_.filter.select(*source);
  if (grouping_) {
    for (const LaunchRef& ref : selected) grouping_->add(ref);
  } else {
    std::ranges::sort(selected, {}, &LaunchRef::index);
    launches_.insert(launches_.end(), selected.begin(), selected.end());
    sources_.push_back(std::move(source));
  }
}

Cell Report::cell(std::size_t row, const Column& column) const {
  return grouping_ ? grouping_->cell(row, column, whole_) : column.of_launch(launches_[row]);
}

std::vector<std::size_t> Report::ordered_rows() const {
  std::vector<std::size_t> rows(grouping_ ? grouping_->size() : launches_.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto comes_first = [&](std::size_t a, std::size_t b) {
    for (const auto& [column, descending] : query_.order) {
      const Cell first = cell(a, *column);
      const Cell second = cell(b, *column);
      if (first == second) continue;
      if (is_empty(first) || is_empty(second)) return is_empty(second);  // unknown comes last either way
      return descending ? second < first : first < second;
    }
    return false;
  };
  if (!query_.order.empty()) std::ranges::stable_sort(rows, comes_first);
  if (query_.top > 0 && query_.top < rows.size()) rows.resize(query_.top);
  return rows;
}

Table Report::table() const {
  std::vector<std::size_t> rows = ordered_rows();
  Table table{.view = query_.view->name, .row_count = rows.size()};
  for (const Column* column : query_.columns) table.headings.push_back(&column->heading);
  table.cell = [this, rows = std::move(rows)](std::size_t row, std::size_t column) {
    return cell(rows[row], *query_.columns[column]);
  };
  return table;
}

}  // namespace kprof
