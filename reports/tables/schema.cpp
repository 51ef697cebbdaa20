#include "reports/tables/schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace kprof {
namespace {

std::size_t column_named(const Schema& schema, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Heading* heading : schema.headings) {
    if (equal_ignoring_case(heading->name, trim(name))) return names.size();
    names.push_back(heading->name);
  }
  if (schema.refuse) schema.refuse(name);
  throw UnknownName(trim(name), names, "there is no column \"{}\"; {} has {}", name, schema.label,
                    fmt::join(names, ", "));
}

void add_sort_keys(const Schema& schema, std::string_view keys, std::vector<SortKey>& order) {
  for (std::string_view key : split(keys, ',')) {
    const bool ascends = consume_suffix(key, ":asc");
    const bool descends = consume_suffix(key, ":desc");
    const std::size_t column = column_named(schema, key);
    order.push_back({column, descends || (!ascends && is_amount(schema.headings[column]->unit))});
  }
}

std::vector<std::size_t> numbers_below(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void add_once(std::vector<std::size_t>& columns, std::size_t column) {
  if (std::ranges::count(columns, column) == 0) columns.push_back(column);
}

}  // namespace

std::vector<std::size_t> Query::needed_columns() const {
  std::vector<std::size_t> needed = columns;
  for (const SortKey& key : order) add_once(needed, key.column);
  return needed;
}

Query Schema::query(const Choice& choice) const {
  Query result{.top = choice.top == 0 ? SIZE_MAX : choice.top, .max_rows = choice.max_rows};
  if (equal_ignoring_case(choice.columns, "all")) {
    result.columns = numbers_below(headings.size());
  } else {
    for (const std::string_view name : split(choice.columns, ','))
      add_once(result.columns, column_named(*this, name));
  }
  add_sort_keys(*this, choice.order, result.order);
  result.is_reordered = !result.order.empty();
  add_sort_keys(*this, order, result.order);
  return result;
}

std::vector<std::size_t> rows_shown(const Query& query, const Table& all) {
  const std::size_t count = std::min(all.row_count, query.most_rows());
  if (query.order.empty()) return numbers_below(count);

  const auto is_before = [&](std::size_t a, std::size_t b) {
    for (const auto& [column, descending] : query.order) {
      const Cell first = all.cell(a, column);
      const Cell second = all.cell(b, column);
      if (first == second) continue;
      if (is_empty(first) || is_empty(second)) return is_empty(second);
      return descending ? second < first : first < second;
    }
    return a < b;
  };
  std::vector<std::size_t> rows = numbers_below(all.row_count);
  std::ranges::nth_element(rows, rows.begin() + static_cast<std::ptrdiff_t>(count), is_before);
  rows.resize(count);
  std::ranges::sort(rows, is_before);
  return rows;
}

Table select(const Query& query, const Table& all, std::vector<std::size_t> rows) {
  Table table{.view = all.view, .row_count = rows.size()};
  table.omitted_rows = std::min(all.row_count + all.omitted_rows, query.top) - rows.size();
  for (const std::size_t column : query.columns) table.headings.push_back(all.headings[column]);

  const auto picked = std::make_shared<const std::vector<std::size_t>>(std::move(rows));
  table.cell = [cell = all.cell, picked, columns = query.columns](std::size_t row, std::size_t column) {
    return cell((*picked)[row], columns[column]);
  };
  if (!all.accuracy) return table;
  table.accuracy = [accuracy = all.accuracy, picked, columns = query.columns](std::size_t row,
                                                                              std::size_t column) {
    return accuracy((*picked)[row], columns[column]);
  };
  return table;
}

}  // namespace kprof
