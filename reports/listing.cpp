#include "reports/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/text.h"

namespace kprof {

void Listing::add(std::vector<Cell> row) {
  for (Cell& cell : row) {
    if (const auto* text = std::get_if<std::string_view>(&cell))
      cell = text->empty() ? Cell() : rows_->strings[rows_->strings.intern(*text)];
  }
  rows_->cells.push_back(std::move(row));
}

std::size_t Listing::column_named(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Heading& heading : headings_) {
    if (equal_ignoring_case(heading.name, trim(name))) return names.size();
    names.push_back(heading.name);
  }
  throw UsageError("there is no column \"{}\"; {} has {}", name, view_, fmt::join(names, ", "));
}

std::string Listing::reference() const {
  std::string text;
  for (const Heading& heading : headings_) text += fmt::format("  {:<22}{}\n", heading.name, heading.help);
  return text;
}

Table Listing::table(const Choice& choice) const {
  std::vector<std::size_t> columns;
  const bool wants_all = equal_ignoring_case(choice.columns, "all") || split(choice.columns, ',').empty();
  for (std::size_t i = 0; wants_all && i < headings_.size(); ++i) columns.push_back(i);
  for (const std::string_view name : split(wants_all ? "" : std::string_view(choice.columns), ',')) {
    if (std::ranges::count(columns, column_named(name)) == 0) columns.push_back(column_named(name));
  }

  std::vector<std::size_t> chosen(rows_->cells.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  auto order = split_order(choice.order);
  std::ranges::reverse(order);  // each sort keeps the last one's order among its ties
  for (const auto& [name, wish] : order) {
    const std::size_t column = column_named(name);
    const bool descending = wish.value_or(is_amount(headings_[column].unit));
    std::ranges::stable_sort(chosen, [&](std::size_t a, std::size_t b) {
      return comes_first(rows_->cells[a][column], rows_->cells[b][column], descending).value_or(false);
    });
  }
  if (choice.top > 0 && choice.top < chosen.size()) chosen.resize(choice.top);

  Table table{.view = view_, .row_count = std::min(chosen.size(), choice.max_rows)};
  table.omitted_rows = chosen.size() - table.row_count;
  for (const std::size_t column : columns) table.headings.push_back(&headings_[column]);
  table.cell = [rows = rows_, chosen, columns](std::size_t row, std::size_t column) {
    return rows->cells[chosen[row]][columns[column]];
  };
  return table;
}

}  // namespace kprof
