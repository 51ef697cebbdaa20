#pragma once

#include <optional>
#include <set>
#include <vector>

#include "analysis/replay/graph.h"

namespace kprof::replay {

/// Does the call that launches a copy return only when that has run, or nearly?
bool waits_for_copy(const ApiCall& call, const Task& copy, CopyKind kind);

/// A collective that gloo runs on a thread of its own.
struct GlooWork {
  SpanId span;
  Place queued;
};

/// Those that these threads queued, in that order.
std::vector<GlooWork> find_gloo_work(const Analysis& analysis, const std::set<ThreadId>& threads);

/// When those threads are in an op, an API call or a loader.
std::vector<Interval> busy_times(const Analysis& analysis, const std::set<ThreadId>& threads);

/// No record tells that a thread waits for another's work. It is taken to if it is not busy as that ends, and
/// has not been for longer than it stays so. Gives that wait, or nothing.
std::optional<Interval> wait_for_other_thread(const std::vector<Interval>& busy, Interval work);

}  // namespace kprof::replay
