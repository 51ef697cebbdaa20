#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/id.h"

namespace kprof {

/// Finds records by a number of the profiler's that several may share.
template <typename Key>
class IdIndex {
 public:
  template <typename Record>
  IdIndex(const ById<Key, Record>& records, std::int64_t Record::* number) {
    for (const Key id : records.ids()) {
      if (records[id].*number != absent) entries_.emplace_back(records[id].*number, id);
    }
    if (!std::ranges::is_sorted(entries_)) std::ranges::stable_sort(entries_);
  }

  auto find(std::int64_t number) const {
    return std::ranges::equal_range(entries_, number, {}, &Entry::first);
  }

 private:
  using Entry = std::pair<std::int64_t, Key>;
  std::vector<Entry> entries_;
};

}  // namespace kprof
