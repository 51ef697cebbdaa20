#pragma once

#include <algorithm>

#include "analysis/analysis.h"

namespace kprof {

/// Where no steps are marked, what comes before the first matrix work is taken to load the model. Otherwise
/// this is before everything. The analysis needs its windows.
inline Nanoseconds end_of_start_up(const Analysis& analysis) {
  if (std::ranges::any_of(analysis.windows, [](const Window& w) { return w.step != absent; }))
    return -max_time;
  const auto first = std::ranges::find_if(analysis.launches, is_matrix_work, &Launch::family);
  if (first == analysis.launches.end()) return -max_time;
  return analysis.trace.activities[first - analysis.launches.begin()].start.value_or(-max_time);
}

}  // namespace kprof
