#include "analysis/replay/host_chain.h"

#include <algorithm>

#include "analysis/steps/range_names.h"
#include "core/per_name.h"
#include "core/text.h"

namespace kprof::replay {

HostChain::HostChain(Graph& graph, const Analysis& analysis, const std::set<ThreadId>& threads,
                     const std::set<Nanoseconds>& cuts, Place begin)
    : graph_(graph),
      analysis_(analysis),
      cuts_(cuts),
      next_cut_(cuts.begin()),
      lanes_(analysis.trace.threads.size()),
      now_(begin.time) {
  for (const ThreadId thread : threads)
    lanes_[thread] = graph.lanes.add({true, absent, analysis.trace.threads[thread].id});
  if (threads.empty()) graph.lanes.add({true});
  for (const ApiCall& call : analysis.trace.api_calls) {
    if (call.end - call.start > longest_dispatch / 2 && threads.contains(call.thread))
      slow_calls_.push_back({call.start, call.end});
  }
  join_overlaps(slow_calls_);
  find_loads(threads);
  add(Task::Kind::host, begin);
}

/// Workers that are ahead hand over a batch in a small part of the time from one to the next.
void HostChain::find_loads(const std::set<ThreadId>& threads) {
  const Trace& trace = analysis_.trace;
  const PerName<bool> is_loader(trace.strings, loads_data);
  std::vector<Load> ranges;
  for (const ThreadId thread : threads) {
    for (const SpanId id : analysis_.spans->in_order(Span::Kind::range, thread)) {
      const Span& range = trace.spans[id];
      if (is_loader[range.name])
        ranges.push_back({{range.start, range.end}, contains(trace.name_of(id), "MultiProcessing")});
    }
  }
  std::ranges::stable_sort(ranges, {}, &Load::start);
  for (const Load& range : ranges) {
    if (loads_.empty() || loads_.back().end <= range.start) loads_.push_back(range);
    loads_.back().end = std::max(loads_.back().end, range.end);
    loads_.back().has_workers |= range.has_workers;
  }
  for (Nanoseconds since = now_; Load & load : loads_) {
    const Nanoseconds period = load.end - std::exchange(since, load.end);
    load.waits_for_them = load.has_workers && load.length() > std::max(period / 10, longest_dispatch);
  }
}

void HostChain::work_until(Place place, LaunchId launch) {
  while (now_ < place.time) {
    while (next_cut_ != cuts_.end() && *next_cut_ <= now_) ++next_cut_, has_just_launched_ = false;
    while (next_load_ < loads_.size() && loads_[next_load_].end <= now_) ++next_load_;
    Place end{place.thread, next_cut_ == cuts_.end() ? place.time : std::min(place.time, *next_cut_)};
    if (next_load_ < loads_.size() && loads_[next_load_].start <= now_) {
      load_until(loads_[next_load_], end);
      continue;
    }
    if (next_load_ < loads_.size()) end.time = std::min(end.time, loads_[next_load_].start);
    if (waits_unseen(end.time))
      wait(std::array{Edge{last_to_end_, Edge::Kind::sync, true}},
           {end.thread, graph_.tasks[last_to_end_].end()});
    const bool launches = end.time == place.time && launch != absent;
    const Task::Kind kind = kind_of_work(end);
    const bool is_dispatch = kind == Task::Kind::host && launches && has_just_launched_ &&
                             !analysis_.trace.activities[launch].in_graph;
    add(is_dispatch ? Task::Kind::dispatch : kind, end, launches ? launch : absent);
  }
  has_just_launched_ |= launch != absent;
}

void HostChain::note_launch(TaskId task) {
  if (last_to_end_ == absent || graph_.tasks[task].end() > graph_.tasks[last_to_end_].end())
    last_to_end_ = task;
}

/// A host that goes on just as the devices have run dry was polling, or in a sync that the trace lacks.
bool HostChain::waits_unseen(Nanoseconds until) const {
  if (last_to_end_ == absent || until - now_ <= longest_dispatch) return false;
  const Nanoseconds done = graph_.tasks[last_to_end_].end();
  return done <= until && until - done <= std::min(launch_latency, (until - now_) / 100);
}

/// A wait for workers is a task beside the chain. It ends a fixed time after the last such wait, so it
/// shrinks if the host comes later, and grows if that comes sooner.
void HostChain::load_until(const Load& load, Place place) {
  const bool is_whole = now_ == load.start && place.time >= load.end;
  place.time = std::min(place.time, load.end);
  if (load.waits_for_them && is_whole && last_wait_for_workers_ != absent) {
    const Edge pace{last_wait_for_workers_, Edge::Kind::workers, true,
                    now_ - graph_.tasks[last_wait_for_workers_].end()};
    const Task wait{.start = now_,
                    .duration = load.length(),
                    .issued = load.end,
                    .lane = lane_,
                    .kind = Task::Kind::data};
    hold({graph_.add(wait, {&pace, 1})});
    now_ = load.end;
  }
  add(Task::Kind::data, place);
  if (load.waits_for_them) last_wait_for_workers_ = last_;
}

Task::Kind HostChain::kind_of_work(Place end) const {
  const Interval time{now_, end.time};
  if (time.length() <= longest_dispatch || graph_.is_host_only) return Task::Kind::host;
  const auto covers = [&](const auto& record) {
    return std::min(record.end, time.end) - std::max(record.start, time.start) >= time.length() / 4 * 3;
  };
  const Place middle{end.thread, time.start + time.length() / 2};
  const Interval* call = last_begun(slow_calls_, middle.time);
  const SpanIndex& spans = *analysis_.spans;
  const SpanId op = spans.innermost(Span::Kind::op, middle);
  return (call && covers(*call)) || (op != absent && covers(spans[spans.outermost(op)]))
             ? Task::Kind::slow_call
             : Task::Kind::own_code;
}

void HostChain::wait(std::span<const Edge> awaited, Place place) {
  place.time = std::max(place.time, now_);
  for (const Edge& edge : awaited) now_ = std::clamp(graph_.tasks[edge.from].end(), now_, place.time);
  for (Edge edge : awaited) {
    edge.lag = std::min<Nanoseconds>(now_ - graph_.tasks[edge.from].end(), 0);
    hold(edge);
  }
  add(kind_of_work(place), place);
}

void HostChain::add(Task::Kind kind, Place end, LaunchId launch) {
  if (last_ != absent) held_.push_back({last_});
  if (end.thread != absent && lanes_[end.thread] != absent) lane_ = lanes_[end.thread];
  last_ = graph_.add({.start = now_,
                      .duration = end.time - now_,
                      .issued = end.time,
                      .launch = launch,
                      .lane = lane_,
                      .kind = kind},
                     held_);
  held_.clear();
  now_ = end.time;
  has_just_launched_ = false;
}

}  // namespace kprof::replay
