#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/lists.h"
#include "core/text.h"
#include "parsers/xla/records.h"

// On the CPU, a large op hands its work to a pool of threads, and its event ends at once. The thread that
// does the last piece first runs the ops that waited for it, and only then marks the end:
//
//     thread 1   [dot.1]
//     thread 2                     [ThunkExecutor::Execute      ][end: dot.1]
//     dot.1      [-----------------]

namespace kprof::xla {
namespace {

struct Run {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  StringId name{};
  OpId op = absent;
  bool has_ended = false;
};

struct LateEnd {
  std::string_view op;
  Nanoseconds marked = 0;
  std::optional<Nanoseconds> others_began;
};

/// In order of their starts, with the ends of their own events.
std::vector<Run> runs_of(const Records& records, const Ops& ops, std::vector<LateEnd>& late_ends) {
  auto events = transformed(records.host_events, [](const HostEvent& event) { return &event; });
  std::ranges::stable_sort(events, {},
                           [](const HostEvent* e) { return std::tuple(e->thread, e->end, -e->start); });
  std::vector<Run> runs;
  for (std::size_t i = 0; i < events.size(); ++i) {
    const HostEvent& event = *events[i];
    const auto on_thread = [&](std::size_t k) {
      return k < events.size() && events[k]->thread == event.thread;
    };
    std::string_view name = records.names[event.name];
    if (!consume_prefix(name, "end: ")) {
      if (event.site != absent) runs.push_back({event.start, event.end, event.name, ops.of(event.site)});
    } else if (on_thread(i + 1) && events[i + 1]->start <= event.start && events[i + 1]->site != absent &&
               records.names[events[i + 1]->name] == name) {
      const HostEvent& own = *events[++i];
      runs.push_back({own.start, own.end, own.name, ops.of(own.site), true});
    } else {
      const bool ran_others =
          on_thread(i - 1) && records.names[events[i - 1]->name] == "ThunkExecutor::Execute";
      late_ends.push_back(
          {name, event.start, ran_others ? std::optional(events[i - 1]->start) : std::nullopt});
    }
  }
  std::ranges::stable_sort(runs, {}, &Run::start);
  return runs;
}

/// Each mark ends the last run of its name that had begun when the work was done.
void apply(const std::vector<LateEnd>& late_ends, const StringPool& names, std::vector<Run>& runs) {
  std::unordered_map<std::string_view, std::multimap<Nanoseconds, Run*>> open;
  for (Run& run : runs) {
    if (!run.has_ended) open[names[run.name]].emplace(run.start, &run);
  }
  for (const auto& [op, marked, others_began] : late_ends) {
    auto& candidates = open[op];
    Nanoseconds end = others_began.value_or(marked);
    if (candidates.upper_bound(end) == candidates.begin()) end = marked;
    const auto later = candidates.upper_bound(end);
    if (later == candidates.begin()) continue;
    Run& run = *std::prev(later)->second;
    run.end = std::max(run.end, end);
    candidates.erase(std::prev(later));
  }
}

/// Ops overlap without nesting, so each gets the lowest lane that is free, in place of a thread.
class Lanes {
 public:
  std::int64_t take(Nanoseconds start, Nanoseconds end) {
    for (; !busy_.empty() && busy_.begin()->first < start; busy_.erase(busy_.begin()))
      free_.insert(busy_.begin()->second);
    const std::int64_t lane = free_.empty() ? std::ssize(busy_) : free_.extract(free_.begin()).value();
    busy_.emplace(end, lane);
    return lane;
  }

 private:
  std::set<std::pair<Nanoseconds, std::int64_t>> busy_;
  std::set<std::int64_t> free_;
};

}  // namespace

void add_cpu_calls(const Records& records, const Ops& ops, TraceBuilder& builder) {
  std::vector<LateEnd> late_ends;
  std::vector<Run> runs = runs_of(records, ops, late_ends);
  std::ranges::stable_sort(late_ends, {},
                           [](const LateEnd& end) { return end.others_began.value_or(end.marked); });
  apply(late_ends, records.names, runs);
  Lanes lanes;
  for (const Run& run : runs) {
    if (run.op == absent) continue;
    add_call(ops.all[run.op], builder.thread({absent, lanes.take(run.start, run.end)}), run.start, run.end,
             builder);
  }
}

}  // namespace kprof::xla
