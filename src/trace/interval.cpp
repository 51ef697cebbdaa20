#include "trace/interval.h"

namespace kprof {

void join_overlaps(std::vector<Interval>& intervals) {
  if (!std::ranges::is_sorted(intervals, {}, &Interval::start))
    std::ranges::sort(intervals, {}, &Interval::start);
  std::vector<Interval> joined;
  for (const Interval& next : intervals) {
    if (joined.empty() || joined.back().end <= next.start) joined.push_back(next);
    joined.back().end = std::max(joined.back().end, next.end);
  }
  intervals = std::move(joined);
}

}  // namespace kprof
