#include <algorithm>

#include "analysis/attribution/gloo.h"
#include "analysis/passes.h"

namespace kprof {

ByLaunch<Activity> host_rows(const Trace& trace, const SpanIndex& spans) {
  std::vector<SpanId> rows;
  BySpan<Nanoseconds> self_times(trace.spans.size());
  for (const ThreadId thread : trace.threads.ids()) {
    for (const SpanId op : spans.in_order(Span::Kind::op, thread)) {
      rows.push_back(op);
      self_times[op] = spans[op].end - spans[op].start;
      if (const SpanId parent = spans.parent(op); parent != absent)
        self_times[parent] -= std::min(self_times[op], self_times[parent]);
    }
  }
  // Each of gloo's collectives gets a row too, which joins the call that queued it.
  for (const SpanId id : trace.spans.ids()) {
    if (spans[id].kind != Span::Kind::range || !is_gloo_work(trace, spans[id])) continue;
    rows.push_back(id);
    self_times[id] = spans[id].end - spans[id].start;
  }
  const auto start_of = [&](SpanId id) { return spans[id].start; };
  if (!std::ranges::is_sorted(rows, {}, start_of)) std::ranges::stable_sort(rows, {}, start_of);

  ByLaunch<Activity> activities;
  activities.reserve(rows.size());
  for (const SpanId id : rows) {
    activities.push_back({.start = spans[id].start,
                          .duration = self_times[id],
                          .name = spans[id].name,
                          .kind = Activity::Kind::host,
                          .span = id});
  }
  return activities;
}

}  // namespace kprof
