#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace kprof {

/// What `make` gives for each item.
auto transformed(auto&& items, const auto& make) {
  std::vector<std::decay_t<decltype(std::invoke(make, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (auto& item : items) results.push_back(std::invoke(make, item));
  return results;
}

template <typename Item>
std::vector<Item> filtered(const std::vector<Item>& items, auto passes) {
  std::vector<Item> kept;
  std::ranges::copy_if(items, std::back_inserter(kept), passes);
  return kept;
}

void append(auto& items, const auto& more) { items.insert(items.end(), more.begin(), more.end()); }

/// The map's value for a key. `make` gives it the first time.
template <typename Map>
Map::mapped_type& cached(Map& map, const typename Map::key_type& key, auto make) {
  const auto known = map.find(key);
  return (known != map.end() ? known : map.emplace(key, make()).first)->second;
}

/// The first entry with the greatest value, of a map that has one.
const auto& greatest(const auto& map) {
  return *std::ranges::max_element(map, {}, [](const auto& entry) { return entry.second; });
}

/// A map's entries, from the greatest value down.
template <typename Map>
auto greatest_first(const Map& map) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries(map.begin(), map.end());
  std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second; });
  return entries;
}

/// "a, b and c"
inline std::string listed(const std::vector<std::string>& names, std::string_view last_joint = "and") {
  if (names.size() < 2) return names.empty() ? "" : names.front();
  return fmt::format("{} {} {}", fmt::join(names.begin(), names.end() - 1, ", "), last_joint, names.back());
}

}  // namespace kprof
