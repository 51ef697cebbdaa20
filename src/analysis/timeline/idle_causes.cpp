#include "analysis/timeline/idle_causes.h"

#include <algorithm>
#include <set>

#include "analysis/steps/range_names.h"

namespace kprof {
namespace {

/// Of two events that overlap, the later one keeps only its rest.
template <typename Event>
void sort_and_part(std::vector<Event>& events) {
  std::ranges::stable_sort(events, {}, [](const Event& e) { return std::pair(e.start, -e.end); });
  std::vector<Event> parted;
  for (Event event : events) {
    if (!parted.empty()) event.start = std::max(event.start, parted.back().end);
    if (event.start < event.end) parted.push_back(event);
  }
  events = std::move(parted);
}

/// Outside any op, only a range tells where in the program an API call is.
std::string within_range(std::string_view function, std::string_view range) {
  return std::string(function).append(function.empty() || range.empty() ? "" : " in ").append(range);
}

}  // namespace

IdleExplainer::IdleExplainer(const CallTable& table, const OpTree& ops, const Steps& steps,
                             const std::vector<LostLaunch>& lost, Timeline& timeline)
    : table_(table), trace_(table.trace), ops_(ops), steps_(steps), lost_(lost), timeline_(timeline) {
  if (!table.is_host_only()) collect_host_events();
}

ThreadId IdleExplainer::thread_of(LaunchId launch) const {
  return launch == absent ? absent : table_.thread_of(table_.call_of(launch));
}

void IdleExplainer::collect_host_events() {
  std::set<ThreadId> threads;
  std::set<ApiCallId> pageable_copies;
  for (const LaunchId launch : trace_.activities.ids()) {
    threads.insert(thread_of(launch));
    if (trace_.activities[launch].copy.is_pageable) pageable_copies.insert(trace_.activities[launch].record);
  }
  threads.erase(absent);

  const PerName<bool> is_loader(trace_.strings, loads_data);
  for (const ThreadId thread : threads) {
    Host& host = hosts_[trace_.process_of(thread)];
    host.threads.push_back(thread);
    for (const SpanId id : ops_.in_order(Span::Kind::range, thread)) {
      const Span& range = ops_[id];
      if (is_loader[range.name]) host.loading.push_back({{range.start, range.end}, thread, range.name});
    }
  }
  for (const ApiCallId id : trace_.api_calls.ids()) {
    const ApiCall& call = trace_.api_calls[id];
    const bool waits = call.always_waits() || pageable_copies.contains(id);
    if ((!waits && call.end - call.start < longest_dispatch / 2) || !threads.contains(call.thread)) continue;
    Host& host = hosts_[trace_.process_of(call.thread)];
    (waits ? host.waiting : host.slow_calls)
        .push_back({{call.start, call.end}, call.thread, call.name, call.kind});
  }
  for (auto& [process, host] : hosts_) {
    for (HostEvents* events : {&host.loading, &host.waiting, &host.slow_calls}) sort_and_part(*events);
  }
}

const IdleExplainer::Host& IdleExplainer::host_of(const IdleGap& gap) {
  return hosts_[trace_.process_of(thread_of(gap.next != absent ? gap.next : gap.previous))];
}

/// An event that ends just as the time begins gets an empty part.
std::vector<IdleExplainer::Part> IdleExplainer::split_by(const HostEvents& events, Interval time) {
  std::vector<Part> parts;
  for (auto event = std::ranges::lower_bound(events, time.start, {}, &HostEvent::end);
       event != events.end() && event->start < time.end; ++event) {
    if (time.start < event->start) parts.push_back({{time.start, event->start}, nullptr});
    parts.push_back({{std::max(time.start, event->start), std::min(event->end, time.end)}, &*event});
    time.start = parts.back().end;
  }
  if (time.start < time.end) parts.push_back({time, nullptr});
  return parts;
}

/// A lost kernel ran between those that were launched before and after it, and before the host's next sync.
/// In a graph, those share its launch.
void IdleExplainer::explain(const IdleGap& gap) {
  if (lost_.empty()) return explain_idle(gap, gap);
  const auto launched = [&](LaunchId launch, Nanoseconds otherwise) {
    const ApiCall* record = launch == absent ? nullptr : trace_.record_of(trace_.activities[launch]);
    return record ? place_of(*record).time : otherwise;
  };
  const auto time_of = [](const LostLaunch& lost) { return lost.place.time; };
  const Nanoseconds earliest = launched(gap.previous, gap.previous == absent ? -max_time : gap.start);
  const Nanoseconds latest = std::min(launched(gap.next, gap.end), gap.end - 1);
  const auto first = std::ranges::lower_bound(lost_, earliest, {}, time_of);
  const auto last = std::ranges::upper_bound(first, lost_.end(), latest, {}, time_of);
  if (first == last) return explain_idle(gap, gap);

  const Nanoseconds from = std::max(gap.start, first->place.time);
  const Nanoseconds to = std::clamp(std::prev(last)->done_by, from, gap.end);
  if (gap.start < from) explain_idle(gap, {gap.start, from});
  timeline_.windows[gap.window].time[Use::unknown] += to - from;
  if (to < gap.end) explain_idle(gap, {to, gap.end});
}

void IdleExplainer::explain_idle(IdleGap gap, Interval part) {
  static_cast<Interval&>(gap) = part;
  Nanoseconds launched = gap.end;
  if (gap.next != absent) {
    const ApiCall* record = trace_.record_of(trace_.activities[gap.next]);
    launched = record ? record->end + launch_latency : gap.start;
  }
  if (host_of(gap).threads.empty()) launched = gap.start;
  const Nanoseconds late_until = std::clamp(launched, gap.start, gap.end);
  if (late_until > gap.start) {
    for (const Part& late : split_by(host_of(gap).loading, {gap.start, late_until})) {
      if (const HostEvent* range = late.event) {
        add(gap, Use::data, culprit_at({range->thread, range->start}, range->name), late.length());
      } else {
        explain_late_host(gap, late);
      }
    }
  }
  add(gap, Use::other, {}, gap.end - late_until);
}

/// For a time in which the host loads no data. What no wait covers is launching or other work, by its length.
void IdleExplainer::explain_late_host(const IdleGap& gap, Interval time) {
  const Host& host = host_of(gap);
  for (const Part& part : split_by(host.waiting, time)) {
    if (!part.event && part.length() <= longest_dispatch) {
      blame_launching(gap, part.length());
    } else if (!part.event) {
      add(gap, Use::host, culprit_of_host_work(host, part), part.length());
    } else {
      blame_wait(gap, part);
    }
  }
}

void IdleExplainer::blame_wait(const IdleGap& gap, const Part& part) {
  const HostEvent& call = *part.event;
  // A call that is slow with the device idle, as cudaFree can be, is not waiting for it.
  const bool was_busy = call.start < gap.start;
  if (!was_busy && part.length() > longest_dispatch && !ApiCall{.kind = call.kind}.is_copy())
    return add(gap, Use::host, culprit_at(place_of(call), call.name, call.kind), part.length());
  if (part.end <= timeline_.end_of_start_up) return add(gap, Use::host, culprit_of_wait(call), part.length());

  // A copy that waits spans two gaps, before and after its own work. Another device starts afresh.
  Nanoseconds& counted = waits_counted_.try_emplace(&call, call.start).first->second;
  const Nanoseconds from = counted <= gap.start ? counted : call.start;
  counted = std::max(call.start, part.end);
  add(gap, Use::sync, culprit_of_wait(call), part.length(), std::max<Nanoseconds>(gap.start - from, 0));
}

void IdleExplainer::blame_launching(const IdleGap& gap, Total duration) {
  if (duration == 0) return;
  if (gap.next == absent) return add(gap, Use::host, {}, duration);

  if (gap.shares_step_with_next)
    timeline_.launches[gap.next].launch_wait += static_cast<Nanoseconds>(duration);
  const Call& call = table_.call_of(gap.next);
  const StringPool& text = trace_.strings;
  Culprit culprit{std::string(text[call.caller]), ApiCall::Kind::other,
                  std::string(text[call.context.module]), std::string(text[call.context.source])};
  if (call.op == absent)
    culprit.culprit =
        within_range(text[trace_.record_of(trace_.activities[gap.next])->name], text[call.context.range]);
  add(gap, Use::launch, culprit, duration);
}

/// The innermost thing that lasts for three quarters of the time.
Culprit IdleExplainer::culprit_of_host_work(const Host& host, Interval time) const {
  const Nanoseconds middle = time.start + time.length() / 2;
  const auto covers = [&](const auto& record) {
    return std::min(record.end, time.end) - std::max(record.start, time.start) >= time.length() / 4 * 3;
  };
  for (const Part& part : split_by(host.slow_calls, {middle, middle + 1})) {
    const HostEvent* call = part.event;
    if (call && covers(*call)) return culprit_at(place_of(*call), call->name, call->kind);
  }
  for (const Span::Kind kind : {Span::Kind::op, Span::Kind::frame, Span::Kind::range}) {
    for (const ThreadId thread : host.threads) {
      SpanId span = ops_.innermost(kind, {thread, middle});
      while (span != absent && (!covers(ops_[span]) || steps_.is_step(span))) span = ops_.parent(span);
      if (span == absent) continue;
      if (kind == Span::Kind::frame) return {.source = std::string(ops_.name_of(span))};
      return culprit_at({thread, middle}, ops_[span].name);
    }
  }
  return {};
}

/// "aten::item" says more than "cudaStreamSynchronize".
Culprit IdleExplainer::culprit_of_wait(const HostEvent& call) const {
  SpanId op = ops_.innermost(Span::Kind::op, place_of(call));
  const auto is_aten = [&](SpanId id) { return id != absent && ops_.name_of(id).starts_with("aten::"); };
  while (op != absent && is_aten(ops_.parent(op))) op = ops_.parent(op);
  if (op != absent) return culprit_at(place_of(call), ops_[op].name);

  SpanId range = ops_.innermost(Span::Kind::range, place_of(call));
  while (range != absent && steps_.is_step(range)) range = ops_.parent(range);
  Culprit culprit = culprit_at(place_of(call), call.name, call.kind);
  if (range != absent) culprit.culprit = within_range(culprit.culprit, ops_.name_of(range));
  return culprit;
}

Culprit IdleExplainer::culprit_at(Place place, StringId name, ApiCall::Kind kind) const {
  const auto text = [&](StringId id) { return std::string(trace_.strings[id]); };
  return {text(name), kind, text(ops_.name_around(Span::Kind::module, place)),
          text(ops_.name_around(Span::Kind::frame, place))};
}

void IdleExplainer::add(const IdleGap& gap, Use cause, const Culprit& culprit, Total duration,
                        Total host_wait) {
  if (duration == 0 && host_wait == 0) return;
  timeline_.windows[gap.window].time[cause] += duration;

  stalls_.resize(timeline_.windows.size());
  auto& known = stalls_[gap.window];
  const auto key = std::tie(cause, culprit.culprit, culprit.source);
  auto entry = known.find(key);
  if (entry == known.end()) {
    entry = known.emplace(key, timeline_.stalls.size()).first;
    timeline_.stalls.push_back({culprit, gap.window, cause});
  }
  Stall& stall = timeline_.stalls[entry->second];
  if (stall.module != culprit.module) stall.module.clear();
  stall.duration += duration;
  stall.gaps += duration > 0 ? 1 : 0;
  stall.host_wait += host_wait;
}

}  // namespace kprof
