#pragma once

#include <functional>
#include <span>
#include <vector>

#include "aggregate/changes.h"

namespace kprof::replay {

/// The changes that move a call's roofline, or take it there: `amp`, `device` and `roofline`. They are made
/// in that order, however they were given.
class RooflineChanges {
 public:
  /// It points into `all`.
  explicit RooflineChanges(std::span<const Change> all);

  bool is_empty() const { return changes_.empty(); }
  /// What they multiply the call's time by. `matched` hears of each that acts on it.
  double factor_of(const Analysis& analysis, const Call& call,
                   const std::function<void(const Change&)>& matched) const;

 private:
  std::vector<const Change*> changes_;
};

}  // namespace kprof::replay
