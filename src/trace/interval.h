#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "trace/trace.h"

namespace kprof {

struct Interval {
  Nanoseconds start;
  Nanoseconds end;

  Nanoseconds length() const { return end - start; }
  bool holds(Nanoseconds time) const { return start <= time && time <= end; }
};

/// Those of some intervals, in order of their starts, that start within `bounds`.
template <typename Item>
std::span<const Item> starting_in(const std::vector<Item>& items, Interval bounds) {
  const auto first = std::ranges::lower_bound(items, bounds.start, {}, &Item::start);
  return {first, std::ranges::upper_bound(first, items.end(), bounds.end, {}, &Item::start)};
}

/// The last of those intervals to start by a time. Null if none does.
template <typename Item>
const Item* last_begun(const std::vector<Item>& items, Nanoseconds time) {
  const auto later = std::ranges::upper_bound(items, time, {}, &Item::start);
  return later == items.begin() ? nullptr : &later[-1];
}

/// For intervals in order that do not overlap.
inline bool any_holds(const std::vector<Interval>& intervals, Nanoseconds time) {
  const Interval* last = last_begun(intervals, time);
  return last && last->holds(time);
}

/// Puts intervals in order, and joins those that overlap.
void join_overlaps(std::vector<Interval>& intervals);

}  // namespace kprof
