#pragma once

#include <map>
#include <utility>

#include "trace/trace.h"

namespace kprof {

/// The numbers of some windows, as runs. Most work recurs in every step, and so takes one run per device.
class WindowSet {
 public:
  void insert(Index number) {
    if (std::exchange(latest_, number) != number) insert(number, number + 1);
  }
  void merge(const WindowSet& other) {
    for (const auto& [begin, end] : other.runs_) insert(begin, end);
  }

  /// From the first number of each run to the one after its last. No two runs touch.
  const std::map<Index, Index>& runs() const { return runs_; }

 private:
  void insert(Index begin, Index end);

  std::map<Index, Index> runs_;
  Index latest_ = absent;
};

}  // namespace kprof
