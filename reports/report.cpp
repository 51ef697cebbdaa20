#include "reports/report.h"

#include <algorithm>
#include <numeric>

namespace kprof {

Columns Query::needed_columns() const {
  Columns needed = columns;
  for (const SortKey& key : order) needed.push_back(key.column);
  return needed;
}

Report::Report(Query query) : query_(std::move(query)) {
  const View& view = *query_.view;
  if (view.is_grouped()) grouping_.emplace(parse_columns(view, view.keys), query_.needed_columns());
  if (view.name == "module") tree_.emplace();
}

void Report::add(std::unique_ptr<const Source> source) {
  for (const Call& call : source->analysis.calls) whole_.duration += call.duration;
  std::vector<LaunchRef> selected = query_.filter.select(*source);
  if (grouping_) {
    for (const LaunchRef& ref : selected) {
      grouping_->add(ref);
      if (tree_) tree_->add(ref);
    }
  } else {
    std::ranges::sort(selected, {}, &LaunchRef::index);
    launches_.insert(launches_.end(), selected.begin(), selected.end());
    sources_.push_back(std::move(source));
  }
}

std::size_t Report::row_count() const {
  if (tree_) return tree_->nodes().size();
  return grouping_ ? grouping_->size() : launches_.size();
}

Cell Report::cell(std::size_t row, const Column& column) const {
  if (!tree_) return grouping_ ? grouping_->cell(row, column, whole_) : column.of_launch(launches_[row]);

  const ModuleTree::Node& node = tree_->nodes()[row];
  const Cell path = node.path.empty() ? Cell() : node.path;
  if (column.trait == Column::Trait::sums_subtree) return column.of_group(node.totals, whole_);
  if (const auto own = grouping_->find(path)) return grouping_->cell(*own, column, whole_);
  if (column.of_group) return column.of_group(Totals(), whole_);
  return column.heading.name == query_.view->keys ? path : Cell();
}

std::vector<std::size_t> Report::sorted_rows() const {
  std::vector<SortKey> order = query_.order;
  std::ranges::copy(parse_order(*query_.view, query_.view->order), std::back_inserter(order));
  const auto comes_first = [&](std::size_t a, std::size_t b) {
    for (const auto& [column, descending] : order) {
      const Cell first = cell(a, *column);
      const Cell second = cell(b, *column);
      if (first == second) continue;
      if (is_empty(first) || is_empty(second)) return is_empty(second);  // unknown comes last either way
      return descending ? second < first : first < second;
    }
    return false;
  };
  std::vector<std::size_t> rows(row_count());
  std::iota(rows.begin(), rows.end(), 0);
  if (!order.empty()) std::ranges::stable_sort(rows, comes_first);
  return rows;
}

Table Report::table(std::size_t max_rows) const {
  std::vector<std::size_t> rows = sorted_rows();
  if (query_.top > 0 && query_.top < rows.size()) rows.resize(query_.top);
  Table table{.view = query_.view->name, .row_count = std::min(rows.size(), max_rows)};
  table.omitted_rows = rows.size() - table.row_count;
  rows.resize(table.row_count);

  // A module takes at least the time of any inside it, so the longest ones always make a whole tree.
  if (tree_ && query_.order.empty()) {
    tree_->arrange(rows);
    table.tree_heading = &find_column("module")->heading;
    for (const std::size_t row : rows) table.depths.push_back(tree_->nodes()[row].depth);
  }
  for (const Column* column : query_.columns) table.headings.push_back(&column->heading);
  table.cell = [this, rows = std::move(rows)](std::size_t row, std::size_t column) {
    return cell(rows[row], *query_.columns[column]);
  };
  return table;
}

}  // namespace kprof
