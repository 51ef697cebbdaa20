#include "analysis/replay/host_waits.h"

#include <algorithm>

#include "analysis/attribution/gloo.h"
#include "analysis/replay/clocks.h"
#include "analysis/steps/range_names.h"
#include "core/per_name.h"

namespace kprof::replay {

bool waits_for_copy(const ApiCall& call, const Task& copy, CopyKind kind) {
  if (call.kind == ApiCall::Kind::copy) return copy.start <= call.end + clock_skew;
  if (call.kind != ApiCall::Kind::async_copy) return false;
  if (call.end - call.start <= longest_dispatch) return kind.is_pageable && copy.start <= call.end;
  return kind.is_pageable ? copy.start <= call.end + clock_skew : copy.end() <= call.end;
}

std::vector<GlooWork> find_gloo_work(const Analysis& analysis, const std::set<ThreadId>& threads) {
  const Trace& trace = analysis.trace;
  std::vector<GlooWork> found;
  if (std::ranges::none_of(analysis.windows, &Window::has_host_collectives)) return found;
  for (const auto& [span, queuer] : find_gloo_calls(trace, *analysis.spans).queuers) {
    if (queuer == absent || !threads.contains(trace.spans[queuer].thread)) continue;
    const Span& op = trace.spans[queuer];
    found.push_back({span, {op.thread, std::clamp(trace.spans[span].start, op.start, op.end)}});
  }
  std::ranges::stable_sort(found, {}, [](const GlooWork& work) { return work.queued.time; });
  return found;
}

std::vector<Interval> busy_times(const Analysis& analysis, const std::set<ThreadId>& threads) {
  const PerName<bool> is_loader(analysis.trace.strings, loads_data);
  std::vector<Interval> times;
  for (const ApiCall& call : analysis.trace.api_calls) {
    if (threads.contains(call.thread)) times.push_back({call.start, call.end});
  }
  for (const SpanId id : analysis.trace.spans.ids()) {
    const Span& span = analysis.trace.spans[id];
    const bool counts = span.kind == Span::Kind::op ? analysis.spans->parent(id) == absent
                                                    : span.kind == Span::Kind::range && is_loader[span.name];
    if (counts && threads.contains(span.thread)) times.push_back({span.start, span.end});
  }
  join_overlaps(times);
  return times;
}

/// The other thread may note the end only after it has woken this one.
std::optional<Interval> wait_for_other_thread(const std::vector<Interval>& busy, Interval work) {
  auto next = std::ranges::upper_bound(busy, work.end, {}, &Interval::start);
  std::optional<Interval> longest;
  for (; next != busy.begin() && (next == busy.end() || next->start >= work.end - longest_dispatch); --next) {
    const Nanoseconds resumed = next == busy.end() ? work.end : next->start;
    const Interval wait{next[-1].end, std::min(resumed, work.end)};
    const Nanoseconds off_by =
        resumed > work.end ? resumed - work.end - longest_dispatch : work.end - resumed;
    if (wait.length() > std::max<Nanoseconds>(off_by, longest ? longest->length() : 0)) longest = wait;
  }
  return longest;
}

}  // namespace kprof::replay
