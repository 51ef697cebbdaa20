#include "reports/grouping.h"

#include <algorithm>

namespace kprof {
namespace {

template <typename Plain>
void append_bytes(std::string& key, const Plain& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_cell(std::string& key, const Cell& cell) {
  key += static_cast<char>(cell.index());
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    append_bytes(key, text->size());
    key += *text;
  } else if (!is_empty(cell)) {
    std::visit([&](const auto& value) { append_bytes(key, value); }, cell);
  }
}

}  // namespace

Grouping::Grouping(Columns keys, const Columns& shown)
    : described_(std::move(keys)), key_count_(described_.size()) {
  for (const Column* column : shown) {
    if (column->of_launch && !column->of_group && std::ranges::count(described_, column) == 0)
      described_.push_back(column);
  }
}

Cell Grouping::kept(Cell cell) {
  if (auto* text = std::get_if<std::string_view>(&cell)) *text = strings_[strings_.intern(*text)];
  return cell;
}

template <typename CellAt>
Grouping::Group& Grouping::group_with(CellAt cell_at) {
  key_.clear();
  for (std::size_t i = 0; i < key_count_; ++i) append_cell(key_, cell_at(i));
  const auto [entry, is_new] = groups_by_key_.try_emplace(key_, groups_.size());
  Group& group = is_new ? groups_.emplace_back() : groups_[entry->second];
  for (std::size_t i = 0; is_new && i < described_.size(); ++i) group.shared.push_back(kept(cell_at(i)));
  for (std::size_t i = key_count_; i < described_.size(); ++i) {
    Cell& shared = group.shared[i];
    if (!is_empty(shared) && shared != cell_at(i)) shared = {};
  }
  return group;
}

void Grouping::add(const LaunchRef& ref) {
  group_with([&](std::size_t i) { return described_[i]->of_launch(ref); }).totals.add(ref);
}

void Grouping::merge(std::span<const Cell> cells, const Totals& totals) {
  group_with([&](std::size_t i) { return cells[i]; }).totals.merge(totals);
}

void Grouping::merge(const Grouping& other) {
  std::vector<Cell> cells(described_.size());
  for (std::size_t group = 0; group < other.size(); ++group) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      cells[i] = other.cell(group, *described_[i], other.totals(group));
    merge(cells, other.totals(group));
  }
}

std::optional<std::size_t> Grouping::find(const Cell& key) const {
  std::string encoded;
  append_cell(encoded, key);
  const auto found = groups_by_key_.find(encoded);
  return found == groups_by_key_.end() ? std::nullopt : std::optional(found->second);
}

Cell Grouping::cell(std::size_t group, const Column& column, const Totals& whole) const {
  if (column.of_group) return column.of_group(groups_[group].totals, whole);
  return groups_[group].shared.at(std::ranges::find(described_, &column) - described_.begin());
}

}  // namespace kprof
