#include <algorithm>

#include "analysis/passes.h"

namespace kprof {

void add_host_rows(Analysis& analysis, const OpTree& ops) {
  Trace& trace = analysis.trace;
  std::vector<Index> in_time;
  for (Index thread = 0; thread < std::ssize(trace.threads); ++thread) {
    std::ranges::copy(ops.in_order(Span::Kind::op, thread), std::back_inserter(in_time));
  }
  std::ranges::stable_sort(in_time, {}, [&](Index op) { return ops[op].start; });

  std::vector<Nanoseconds> self_time(trace.spans.size());
  for (const Index op : in_time) {
    self_time[op] = ops[op].end - ops[op].start;
    if (const Index parent = ops.parent(op); parent != absent) {
      self_time[parent] -= std::min(self_time[op], self_time[parent]);
    }
  }

  for (const Index op : in_time) {
    const auto row = static_cast<Index>(analysis.calls.size());
    trace.activities.push_back({.start = ops[op].start,
                                .duration = self_time[op],
                                .name = ops[op].name,
                                .kind = Activity::Kind::host});
    analysis.launches.push_back({.call = row});
    analysis.calls.push_back({.op = op,
                              .place = place_of(ops[op]),
                              .attribution = Attribution::launch,
                              .launches = {row},
                              .duration = self_time[op]});
  }
}

}  // namespace kprof
