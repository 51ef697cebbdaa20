#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <tuple>
#include <type_traits>
#include <utility>

namespace kprof::advice {

template <typename T>
inline constexpr bool is_map = false;
template <typename Key, typename Value>
inline constexpr bool is_map<std::map<Key, Value>> = true;

template <typename Fields, std::size_t... i>
void merge_fields(Fields into, Fields later, std::index_sequence<i...> positions);

/// Makes the facts of two parts of a trace into those of both. The type decides how: a struct merges each of
/// its `fields()`, a map the values of each key, and a set takes the union. Of flags, enums and optionals the
/// greater stays. Numbers add up.
template <typename T>
void merge_into(T& into, T later) {
  if constexpr (requires { into.fields(); }) {
    merge_fields(into.fields(), later.fields(),
                 std::make_index_sequence<std::tuple_size_v<decltype(into.fields())>>());
  } else if constexpr (is_map<T>) {
    for (auto& [key, value] : later) merge_into(into[key], std::move(value));
  } else if constexpr (requires { into.merge(later); }) {
    into.merge(later);
  } else if constexpr (std::is_same_v<T, bool> || std::is_enum_v<T> || requires { into.has_value(); }) {
    if (into < later) into = std::move(later);
  } else {
    into += later;
  }
}

template <typename Fields, std::size_t... i>
void merge_fields(Fields into, Fields later, std::index_sequence<i...> /*positions*/) {
  (merge_into(std::get<i>(into), std::move(std::get<i>(later))), ...);
}

/// The entry with the greatest value, of a map that has one.
template <typename Map>
const typename Map::value_type& greatest(const Map& map) {
  return *std::ranges::max_element(map, {}, [](const auto& entry) { return entry.second; });
}

}  // namespace kprof::advice
