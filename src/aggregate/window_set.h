#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "analysis/wall_time.h"

namespace kprof {

/// The numbers of some windows, as runs. Most work recurs in every step, and so takes one run per device.
class WindowSet {
 public:
  void insert(WindowId window) {
    const auto number = static_cast<int>(window);
    if (std::exchange(latest_, number) != number) insert(number, number + 1);
  }
  void merge(const WindowSet& other) {
    for (const auto& [begin, end] : other.runs_) insert(begin, end);
  }

  /// From the first number of each run to the one after its last. No two runs touch.
  const std::map<int, int>& runs() const { return runs_; }

 private:
  void insert(int begin, int end) {
    auto next = runs_.upper_bound(begin);
    const bool extends_a_run = next != runs_.begin() && std::prev(next)->second >= begin;
    int& run_end = (extends_a_run ? std::prev(next) : runs_.emplace_hint(next, begin, end))->second;
    for (; next != runs_.end() && next->first <= end; next = runs_.erase(next))
      end = std::max(end, next->second);
    run_end = std::max(run_end, end);
  }

  std::map<int, int> runs_;
  int latest_ = absent;
};

}  // namespace kprof
