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
    if (!column->of_group && std::ranges::count(described_, column) == 0) described_.push_back(column);
  }
}

Cell Grouping::kept(Cell cell) {
  if (auto* text = std::get_if<std::string_view>(&cell)) *text = strings_[strings_.intern(*text)];
  return cell;
}

void Grouping::add(const LaunchRef& ref) {
  key_.clear();
  for (std::size_t i = 0; i < key_count_; ++i) append_cell(key_, described_[i]->of_launch(ref));
  const auto [entry, is_new] = groups_by_key_.try_emplace(key_, groups_.size());
  Group& group = is_new ? groups_.emplace_back() : groups_[entry->second];
  if (is_new) {
    for (const Column* column : described_) group.shared.push_back(kept(column->of_launch(ref)));
  }
  for (std::size_t i = key_count_; i < described_.size(); ++i) {
    Cell& shared = group.shared[i];
    if (!is_empty(shared) && shared != described_[i]->of_launch(ref)) shared = {};
  }
  group.totals.add(ref);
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
