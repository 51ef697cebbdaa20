#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace kprof {

struct Absent {
  constexpr operator int() const { return -1; }
};

/// Stands for an id or a number that the trace does not give. Real ones are never negative.
inline constexpr Absent absent;

/// A position in a list of `Item`s, or `absent`. It fits no other list.
template <typename Item>
class Id {
 public:
  constexpr Id(Absent /*none*/ = absent) {}
  constexpr explicit Id(std::integral auto position) : position_(static_cast<std::int32_t>(position)) {}

  template <std::integral Number>
  constexpr explicit operator Number() const {
    return static_cast<Number>(position_);
  }
  constexpr Id& operator++() {
    ++position_;
    return *this;
  }
  friend constexpr std::strong_ordering operator<=>(Id, Id) = default;

 private:
  std::int32_t position_ = absent;
};

/// The ids from `first` up to `last`, for a range-based loop.
template <typename Key>
struct IdRange {
  struct Iterator {
    Key id;

    Key operator*() const { return id; }
    void operator++() { ++id; }
    bool operator==(const Iterator&) const = default;
  };

  Key first;
  Key last;

  Iterator begin() const { return {first}; }
  Iterator end() const { return {last}; }
};

/// A list that only its own kind of id can index.
template <typename Key, typename Item, typename List = std::vector<Item>>
struct ById : List {
  using List::List;

  decltype(auto) operator[](Key id) { return List::operator[](static_cast<std::size_t>(id)); }
  decltype(auto) operator[](Key id) const { return List::operator[](static_cast<std::size_t>(id)); }

  IdRange<Key> ids() const { return {Key(0), Key(List::size())}; }
  /// Of an item that is in this list.
  Key id_of(const Item& item) const { return Key(&item - List::data()); }

  Key add(Item item) {
    List::push_back(std::move(item));
    return Key(List::size() - 1);
  }
};

}  // namespace kprof

template <typename Item>
struct std::hash<kprof::Id<Item>> {  // NOLINT(bugprone-std-namespace-modification): for a type of ours
  std::size_t operator()(kprof::Id<Item> id) const { return static_cast<std::size_t>(id); }
};
