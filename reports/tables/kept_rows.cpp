#include "reports/tables/kept_rows.h"

#include <algorithm>
#include <bit>

namespace kprof {

KeptRows::KeptRows(const Schema& schema, Query query) : schema_(&schema), query_(std::move(query)) {}

void KeptRows::add(const Table& batch) {
  rows_seen_ += batch.row_count;
  if (query_.most_rows() == SIZE_MAX) {
    for (std::size_t row = 0; row < batch.row_count; ++row) keep_row(batch, row);
    return;
  }
  for (const std::size_t row : rows_shown(query_, batch)) keep_row(batch, row);
  const Table candidates = all();
  if (candidates.row_count / 2 <= query_.most_rows()) return;
  KeptRows best(*schema_, query_);
  best.add(candidates);
  best.rows_seen_ = rows_seen_;
  *this = std::move(best);
}

void KeptRows::keep_row(const Table& batch, std::size_t row) {
  for (const std::size_t column : columns_) {
    const auto [kind, value] = pack(batch.cell(row, column));
    tags_.push_back({kind, batch.accuracy(row, column)});
    values_.push_back(value);
  }
}

std::pair<KeptRows::Kind, std::uint64_t> KeptRows::pack(Cell cell) {
  if (is_empty(cell)) return {Kind::other, 0};
  if (const auto* real = std::get_if<double>(&cell)) return {Kind::real, std::bit_cast<std::uint64_t>(*real)};
  if (const auto* integer = std::get_if<Total>(&cell);
      integer && *integer >= 0 && *integer <= Total{UINT64_MAX})
    return {Kind::integer, static_cast<std::uint64_t>(*integer)};
  if (const auto known = places_.find(cell); known != places_.end()) return {Kind::other, known->second};

  if (auto* text = std::get_if<std::string_view>(&cell)) *text = strings_[strings_.intern(*text)];
  others_.push_back(cell);
  return {Kind::other, places_[cell] = others_.size() - 1};
}

Cell KeptRows::cell_at(std::size_t place) const {
  if (tags_[place].kind == Kind::integer) return Total{values_[place]};
  return tags_[place].kind == Kind::real ? std::bit_cast<double>(values_[place]) : others_[values_[place]];
}

std::size_t KeptRows::place_of(std::size_t row, std::size_t column) const {
  return row * columns_.size() +
         static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
}

Table KeptRows::all() const {
  Table table{schema_->view, schema_->headings, values_.size() / columns_.size()};
  table.omitted_rows = rows_seen_ - table.row_count;
  table.cell = [this](std::size_t row, std::size_t column) { return cell_at(place_of(row, column)); };
  table.accuracy = [this](std::size_t row, std::size_t column) -> Accuracy {
    return tags_[place_of(row, column)].accuracy;
  };
  return table;
}

}  // namespace kprof
