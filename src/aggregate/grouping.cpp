#include "aggregate/grouping.h"

#include <algorithm>
#include <unordered_map>

#include "core/lists.h"

namespace kprof {
namespace {

/// Within one source, text at the same address is the same text. So a launch finds its group without reading
/// names that can be thousands of letters long.
struct ByAddress {
  std::size_t operator()(const std::vector<Cell>& key) const {
    constexpr std::size_t odd_multiplier = 0x9E3779B97F4A7C15;
    std::size_t hash = 0;
    for (const Cell& cell : key) {
      if (const auto* text = std::get_if<std::string_view>(&cell))
        hash += std::hash<const char*>()(text->data());
      if (const auto* number = std::get_if<Total>(&cell)) hash += static_cast<std::size_t>(*number);
      hash *= odd_multiplier;
    }
    return hash;
  }

  bool operator()(const std::vector<Cell>& a, const std::vector<Cell>& b) const {
    return std::ranges::equal(a, b, is_same);
  }

  static bool is_same(const Cell& a, const Cell& b) {
    const auto* first = std::get_if<std::string_view>(&a);
    const auto* second = std::get_if<std::string_view>(&b);
    return first && second ? first->data() == second->data() && first->size() == second->size() : a == b;
  }
};

}  // namespace

Grouping::Group& Grouping::group_with(std::span<const Cell> cells) {
  std::vector<Cell> key(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(by_.key_count));
  if (const auto known = groups_by_key_.find(key); known != groups_by_key_.end())
    return groups_[known->second];

  Group& group = groups_.emplace_back();
  group.cells.assign(cells.begin(), cells.end());
  for (Cell& cell : group.cells) {
    if (auto* text = std::get_if<std::string_view>(&cell)) *text = strings_[strings_.intern(*text)];
  }
  std::copy_n(group.cells.begin(), key.size(), key.begin());
  groups_by_key_.emplace(std::move(key), groups_.size() - 1);
  return group;
}

void Grouping::add(const Selection& selection) {
  std::unordered_map<std::vector<Cell>, Group*, ByAddress, ByAddress> seen;
  std::vector<Cell> key(by_.key_count);
  for (const LaunchRef& ref : selection.launches) {
    if (by_.is_per_step && !selection.counts_per_step(ref)) continue;
    for (std::size_t i = 0; i < key.size(); ++i) key[i] = by_.attributes[i].of(ref);
    Group*& group = seen[key];
    if (!group)
      group = &group_with(transformed(by_.attributes, [&](const Attribute& each) { return each.of(ref); }));
    for (std::size_t i = key.size(); i < group->cells.size(); ++i) {
      if (!is_empty(group->cells[i]) && group->cells[i] != by_.attributes[i].of(ref)) group->cells[i] = {};
    }
    group->totals.add(ref);
  }
}

void Grouping::merge(std::span<const Cell> cells, const RunningTotals& totals) {
  Group& group = group_with(cells);
  for (std::size_t i = by_.key_count; i < cells.size(); ++i) {
    if (group.cells[i] != cells[i]) group.cells[i] = {};
  }
  group.totals.merge(totals);
}

void Grouping::merge(Grouping other) {
  is_partial |= other.is_partial;
  std::vector<Cell> cells(by_.attributes.size());
  // There can be a group for each step, so the other's are freed as they are taken in.
  for (other.groups_by_key_.clear(); !other.groups_.empty(); other.groups_.pop_front()) {
    const Group& group = other.groups_.front();
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = other.cell(group, by_.attributes[i].name);
    merge(cells, group.totals);
  }
}

Grouping Grouping::with_keys(std::size_t key, const std::vector<std::string>& texts) const {
  Grouping result(by_);
  result.is_partial = is_partial;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    std::vector<Cell> cells = groups_[i].cells;
    cells[key] = text_cell(texts[i]);
    result.merge(cells, groups_[i].totals);
  }
  return result;
}

void Grouping::finish(std::span<const Window> final_windows) {
  for (Group& group : groups_) group.totals.finish(final_windows);
}

const Grouping::Group* Grouping::find(const std::vector<Cell>& key) const {
  const auto found = groups_by_key_.find(key);
  return found == groups_by_key_.end() ? nullptr : &groups_[found->second];
}

const Cell& Grouping::cell(const Group& group, std::string_view attribute) const {
  return group.cells.at(std::ranges::find(by_.attributes, attribute, &Attribute::name) -
                        by_.attributes.begin());
}

}  // namespace kprof
