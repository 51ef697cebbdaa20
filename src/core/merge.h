#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "core/count.h"

namespace kprof {

/// A sum of reals that are not negative, in fixed point. Unlike a double's, its digits do not depend on how
/// the terms are grouped, so summaries can be merged in any grouping.
struct ExactSum {
  static constexpr double units_per_one = 0x1p40;
  static constexpr double greatest_term = 0x1p63;

  Total units = 0;

  double value() const { return static_cast<double>(units) / units_per_one; }

  ExactSum& operator+=(double term) {
    if (term > 0) units += static_cast<Total>(std::min(term, greatest_term) * units_per_one);
    return *this;
  }
  ExactSum& operator+=(ExactSum other) {
    units += other.units;
    return *this;
  }
};

// A field's type says how two of its values merge, whether they are of launches, of files or of stored
// summaries. A struct lists its fields once, and is merged and stored field by field:
//
//   struct Idle {
//     std::string module;  // kept if both agree
//     Total duration = 0;  // added
//     KPROF_FIELDS(module, duration)
//   };

/// Summaries store fields under these names, so one can be added but not renamed. Leaving one out does not
/// compile.
#define KPROF_FIELDS(...)                                                                    \
  static constexpr std::string_view field_names = #__VA_ARGS__;                              \
  static void names_every_field(auto& self) { [[maybe_unused]] auto& [__VA_ARGS__] = self; } \
  auto fields() { return names_every_field(*this), std::tie(__VA_ARGS__); }                  \
  auto fields() const { return std::tie(__VA_ARGS__); }

template <typename Value>
concept HasFields = requires { Value::field_names; };

/// Calls `visit(field, index)` for each field.
template <HasFields Value>
void for_each_field(Value& value, auto visit) {
  constexpr std::size_t count = std::tuple_size_v<decltype(value.fields())>;
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    (visit(std::get<i>(value.fields()), std::integral_constant<std::size_t, i>()), ...);
  }(std::make_index_sequence<count>());
}

/// A flag that holds only if it holds for all.
struct All {
  bool holds = true;
};

inline void merge_into(All& into, All from) { into.holds &= from.holds; }

/// A sum is unknown if any term is.
inline void merge_into(std::optional<ExactSum>& into, const std::optional<ExactSum>& from) {
  if (!from) into.reset();
  if (into && from) *into += *from;
}

/// Text is kept only while all agree on it.
inline void merge_into(std::string& into, const std::string& from) {
  if (into != from) into.clear();
}

template <typename Key>
void merge_into(std::set<Key>& into, const std::set<Key>& from) {
  into.insert(from.begin(), from.end());
}

template <typename Value>
void merge_into(Value& into, const Value& from);

template <typename Value, std::size_t size>
void merge_into(std::array<Value, size>& into, const std::array<Value, size>& from) {
  for (std::size_t i = 0; i < size; ++i) merge_into(into[i], from[i]);
}

template <typename Key, typename Value, typename Order>
void merge_into(std::map<Key, Value, Order>& into, const std::map<Key, Value, Order>& from) {
  for (const auto& [key, value] : from) {
    const auto [entry, is_new] = into.try_emplace(key, value);
    if (!is_new) merge_into(entry->second, value);
  }
}

/// A Total is a sum. A flag, an enum, an optional or a narrower number is a level, of which the greatest is
/// kept: any of the flags, the weakest accuracy, the highest peak. A class may have a `merge` of its own.
template <typename Value>
void merge_into(Value& into, const Value& from) {
  if constexpr (std::is_enum_v<Value> || std::same_as<Value, bool> || std::same_as<Value, std::int64_t> ||
                requires { into.has_value(); }) {
    if (into < from) into = from;
  } else if constexpr (requires { into.merge(from); }) {
    into.merge(from);
  } else if constexpr (HasFields<Value>) {
    for_each_field(into, [&](auto& field, auto i) { merge_into(field, std::get<i()>(from.fields())); });
  } else {
    into += from;
  }
}

}  // namespace kprof
