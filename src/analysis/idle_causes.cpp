#include "analysis/idle_causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/range_names.h"
#include "analysis/start_up.h"
#include "core/text.h"

namespace kprof {
namespace {

/// A kernel starts within this long of its launch, unless it waits for something on the device.
constexpr Nanoseconds launch_latency = 30'000;
/// A framework takes less than this from one launch to the next, even with stacks being recorded.
constexpr Nanoseconds longest_dispatch = 500'000;

bool always_waits(std::string_view function) {
  if (contains(function, "Synchronize")) return true;
  return !contains(function, "Async") && (contains(function, "Memcpy") || contains(function, "Free"));
}

/// Those of sorted, disjoint episodes that reach into a stretch.
template <typename Episode>
std::span<const Episode> touching(const std::vector<Episode>& episodes, Nanoseconds start, Nanoseconds end) {
  const auto first = std::ranges::lower_bound(episodes, start, {}, &Episode::end);
  return {first, std::ranges::lower_bound(first, episodes.end(), end, {}, &Episode::start)};
}

template <typename Episode>
void sort_and_part(std::vector<Episode>& episodes) {
  std::ranges::stable_sort(episodes, {}, [](const Episode& e) { return std::pair(e.start, -e.end); });
  std::vector<Episode> parted;
  for (Episode episode : episodes) {
    if (!parted.empty()) episode.start = std::max(episode.start, parted.back().end);
    if (episode.start < episode.end) parted.push_back(episode);
  }
  episodes = std::move(parted);
}

}  // namespace

IdleExplainer::IdleExplainer(Analysis& analysis, const OpTree& ops, const Steps& steps)
    : analysis_(analysis),
      trace_(analysis.trace),
      ops_(ops),
      steps_(steps),
      end_of_start_up_(end_of_start_up(analysis)) {
  collect_episodes();
}

Index IdleExplainer::thread_of(Index launch) const {
  return launch == absent ? absent : analysis_.thread_of(analysis_.calls[analysis_.launches[launch].call]);
}

/// Only threads that launch work can hold it up. Others prefetch, or watch.
void IdleExplainer::collect_episodes() {
  std::set<Index> threads;
  std::set<Index> pageable_copies;  // these wait even if they are called Async
  const PerName<bool> is_pageable(trace_.strings, [](std::string_view n) { return contains(n, "Pageable"); });
  for (Index launch = 0; launch < std::ssize(analysis_.launches); ++launch) {
    threads.insert(thread_of(launch));
    if (is_pageable[trace_.activities[launch].name])
      pageable_copies.insert(analysis_.launches[launch].record);
  }
  threads.erase(absent);
  const auto host = [&](Index thread) -> Host& { return hosts_[trace_.threads[thread].process]; };

  const PerName<bool> is_loader(trace_.strings, loads_data);
  for (const Index thread : threads) {
    host(thread).threads.push_back(thread);
    for (const Index i : ops_.in_order(Span::Kind::range, thread)) {
      if (is_loader[ops_[i].name])
        host(thread).loading.push_back({ops_[i].start, ops_[i].end, thread, ops_[i].name});
    }
  }
  const PerName<bool> waits(trace_.strings, always_waits);
  for (Index i = 0; i < std::ssize(trace_.api_calls); ++i) {
    const ApiCall& call = trace_.api_calls[i];
    const bool is_wait = waits[call.name] || pageable_copies.contains(i);
    if ((!is_wait && call.end - call.start < longest_dispatch / 2) || !threads.contains(call.thread))
      continue;
    (is_wait ? host(call.thread).waiting : host(call.thread).slow_calls)
        .push_back({call.start, call.end, call.thread, call.name, call.kind});
  }
  for (auto& [process, episodes] : hosts_) {
    for (Episodes* list : {&episodes.loading, &episodes.waiting, &episodes.slow_calls}) sort_and_part(*list);
  }
}

const IdleExplainer::Host& IdleExplainer::host_of(const IdleGap& gap) {
  const Index thread = thread_of(gap.next != absent ? gap.next : gap.previous);
  return hosts_[thread == absent ? absent : trace_.threads[thread].process];
}

/// A lost kernel ran between those that were launched before and after it, and before the host's next sync.
/// In a graph, those share its launch.
void IdleExplainer::explain(const IdleGap& gap) {
  const auto launched = [&](Index launch, Nanoseconds otherwise) {
    const Index record = launch == absent ? absent : analysis_.launches[launch].record;
    return record == absent ? otherwise : place_of(trace_.api_calls[record]).time;
  };
  const auto time_of = [](const LostLaunch& lost) { return lost.place.time; };
  const std::vector<LostLaunch>& lost = analysis_.lost;
  if (lost.empty()) return explain_idle(gap);
  const auto first = std::ranges::lower_bound(
      lost, launched(gap.previous, gap.previous == absent ? -max_time : gap.start), {}, time_of);
  const auto last = std::ranges::upper_bound(first, lost.end(),
                                             std::min(launched(gap.next, gap.end), gap.end - 1), {}, time_of);
  if (first == last) return explain_idle(gap);

  const Nanoseconds from = std::max(gap.start, first->place.time);
  const Nanoseconds to = std::clamp(std::prev(last)->done_by, from, gap.end);
  if (gap.start < from) explain_idle({gap.start, from, gap.window, gap.next, gap.previous});
  analysis_.windows[gap.window].time[Use::unknown] += to - from;
  if (to < gap.end) explain_idle({to, gap.end, gap.window, gap.next, gap.previous});
}

void IdleExplainer::explain_idle(const IdleGap& gap) {
  if (gap.previous == absent) lost_lead_ = 0;
  Nanoseconds launched = gap.end;
  if (gap.next != absent) {
    const Index record = analysis_.launches[gap.next].record;
    launched = record == absent ? gap.start : trace_.api_calls[record].end + launch_latency;
  }
  if (host_of(gap).threads.empty()) launched = gap.start;
  const Nanoseconds late_until = std::clamp(launched, gap.start, gap.end);
  if (late_until > gap.start) explain_late_host(gap, late_until);
  add(gap, Use::other, {}, gap.end - late_until);
}

/// Loading goes before waiting, and what neither covers is launching or other work, by its length.
void IdleExplainer::explain_late_host(const IdleGap& gap, Nanoseconds until) {
  const Host& host = host_of(gap);
  const auto for_each_part = [](const Episodes& episodes, Nanoseconds from, Nanoseconds to, auto inside,
                                auto between) {
    for (const Episode& episode : touching(episodes, from, to)) {
      if (from < episode.start) between(from, episode.start);
      from = std::max(from, episode.start);
      inside(episode, from, std::min(episode.end, to));
      from = std::min(episode.end, to);
    }
    if (from < to) between(from, to);
  };
  const auto working = [&](Nanoseconds from, Nanoseconds to) {
    to - from > longest_dispatch ? blame_host_work(gap, from, to) : blame_launching(gap, to - from);
  };
  const auto waiting = [&](const Episode& call, Nanoseconds from, Nanoseconds to) {
    // A call that is slow with the device idle, as cudaFree can be, is not waiting for it.
    const bool was_busy = call.start < gap.start;
    if (!was_busy && to - from > longest_dispatch && !contains(trace_.strings[call.name], "Memcpy"))
      return add(gap, Use::host, named_at(place_of(call), call.name, call.kind), to - from);
    if (to <= end_of_start_up_) return add(gap, Use::host, culprit_of_call(call), to - from);
    add(gap, Use::sync, culprit_of_call(call), to - from);
    if (!was_busy || gap.start - call.start <= lost_lead_) return;
    lost_lead_ = gap.start - call.start;
    latest_sync_ = culprit_of_call(call);
  };
  const auto loading = [&](const Episode& range, Nanoseconds from, Nanoseconds to) {
    add(gap, Use::data, named_at({range.thread, range.start}, range.name), to - from);
  };
  for_each_part(host.loading, gap.start, until, loading, [&](Nanoseconds from, Nanoseconds to) {
    for_each_part(host.waiting, from, to, waiting, working);
  });
}

void IdleExplainer::blame_launching(const IdleGap& gap, Total duration) {
  const Total after_sync = std::min(duration, lost_lead_);
  lost_lead_ -= after_sync;
  add(gap, Use::sync, latest_sync_, after_sync);
  duration -= after_sync;
  if (gap.next == absent) return add(gap, Use::host, {}, duration);

  Launch& launch = analysis_.launches[gap.next];
  const Call& call = analysis_.calls[launch.call];
  if (call.window == gap.window) launch.launch_wait += static_cast<Nanoseconds>(duration);
  const StringId name = call.op == absent
                            ? within_range(trace_.api_calls[launch.record].name, call.context.range)
                            : call.caller;
  add(gap, Use::launch, {name, call.context.module, call.context.source}, duration);
}

/// The culprit is the innermost thing that lasts for most of the stretch.
void IdleExplainer::blame_host_work(const IdleGap& gap, Nanoseconds from, Nanoseconds to) {
  const Host& host = host_of(gap);
  const Nanoseconds middle = from + (to - from) / 2;
  const auto covers = [&](const auto& record) {
    return std::min(record.end, to) - std::max(record.start, from) >= (to - from) / 4 * 3;
  };
  const auto blame = [&](const Culprit& culprit) { add(gap, Use::host, culprit, to - from); };
  for (const Episode& call : touching(host.slow_calls, middle, middle + 1)) {
    if (covers(call)) return blame(named_at(place_of(call), call.name, call.kind));
  }
  for (const Span::Kind kind : {Span::Kind::op, Span::Kind::frame, Span::Kind::range}) {
    for (const Index thread : host.threads) {
      Index span = ops_.innermost(kind, {thread, middle});
      while (span != absent && (!covers(ops_[span]) || steps_.is_step(span))) span = ops_.parent(span);
      if (span == absent) continue;
      if (kind == Span::Kind::frame) return blame({.source = ops_[span].name});
      return blame(named_at({thread, middle}, ops_[span].name));
    }
  }
  blame({});
}

/// "aten::item" says more than "cudaStreamSynchronize".
IdleExplainer::Culprit IdleExplainer::culprit_of_call(const Episode& call) const {
  Index op = ops_.innermost(Span::Kind::op, place_of(call));
  const auto is_aten = [&](Index span) { return span != absent && ops_.name_of(span).starts_with("aten::"); };
  while (op != absent && is_aten(ops_.parent(op))) op = ops_.parent(op);
  if (op != absent) return named_at(place_of(call), ops_[op].name);
  Index range = ops_.innermost(Span::Kind::range, place_of(call));
  while (range != absent && steps_.is_step(range)) range = ops_.parent(range);
  return named_at(place_of(call),
                  within_range(call.name, range == absent ? StringId::empty : ops_[range].name), call.kind);
}

/// Outside any op, only a range tells where in the program an API call is.
StringId IdleExplainer::within_range(StringId function, StringId range) const {
  if (range == StringId::empty) return function;
  if (function == StringId::empty) return range;
  return analysis_.trace.strings.intern(
      fmt::format("{} in {}", trace_.strings[function], trace_.strings[range]));
}

IdleExplainer::Culprit IdleExplainer::named_at(Place place, StringId name, ApiCall::Kind call_kind) const {
  const auto around = [&](Span::Kind kind) {
    const Index span = ops_.innermost(kind, place);
    return span == absent ? StringId::empty : ops_[span].name;
  };
  return {name, around(Span::Kind::module), around(Span::Kind::frame), call_kind};
}

void IdleExplainer::add(const IdleGap& gap, Use cause, const Culprit& culprit, Total duration) {
  if (duration == 0) return;
  analysis_.windows[gap.window].time[cause] += duration;
  const auto [entry, is_new] =
      stalls_.try_emplace({gap.window, cause, culprit.name, culprit.source}, analysis_.stalls.size());
  if (is_new)
    analysis_.stalls.push_back({gap.window, cause, std::string(trace_.strings[culprit.name]),
                                culprit.call_kind, culprit.module, culprit.source});
  Stall& stall = analysis_.stalls[entry->second];
  if (stall.module != culprit.module) stall.module = StringId::empty;
  stall.duration += duration;
  ++stall.gaps;
}

}  // namespace kprof
