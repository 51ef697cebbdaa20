#include <algorithm>

#include "analysis/passes.h"

namespace kprof {

void add_host_rows(Analysis& analysis, const SpanIndex& spans) {
  Trace& trace = analysis.trace;
  std::vector<Index> ops;
  for (Index thread = 0; thread < std::ssize(trace.threads); ++thread) {
    std::ranges::copy(spans.in_order(Span::Kind::op, thread), std::back_inserter(ops));
  }
  std::ranges::stable_sort(ops, {}, [&](Index op) { return spans[op].start; });

  std::vector<Nanoseconds> self_time(trace.spans.size());
  for (const Index op : ops) {
    self_time[op] = spans[op].end - spans[op].start;
    if (const Index parent = spans.parent(op); parent != absent) {
      self_time[parent] -= std::min(self_time[op], self_time[parent]);
    }
  }

  for (const Index op : ops) {
    const auto row = static_cast<Index>(analysis.calls.size());
    trace.activities.push_back({.start = spans[op].start,
                                .duration = self_time[op],
                                .name = spans[op].name,
                                .kind = Activity::Kind::host});
    analysis.launches.push_back({.call = row});
    analysis.calls.push_back({.op = op,
                              .place = place_of(spans[op]),
                              .attribution = Attribution::launch,
                              .launches = {row},
                              .duration = self_time[op]});
  }
}

}  // namespace kprof
