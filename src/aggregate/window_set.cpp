#include "aggregate/window_set.h"

#include <algorithm>
#include <iterator>

namespace kprof {

void WindowSet::insert(int begin, int end) {
  auto next = runs_.upper_bound(begin);
  const bool extends_a_run = next != runs_.begin() && std::prev(next)->second >= begin;
  int& run_end = (extends_a_run ? std::prev(next) : runs_.emplace_hint(next, begin, end))->second;
  for (; next != runs_.end() && next->first <= end; next = runs_.erase(next))
    end = std::max(end, next->second);
  run_end = std::max(run_end, end);
}

}  // namespace kprof
