#pragma once

#include <vector>

#include "analysis/calls.h"
#include "analysis/losses/api_calls.h"
#include "analysis/steps/steps.h"

namespace kprof {

// The signs that kernels ran which the trace does not have.

/// One call for each such launch. Launches into a graph that is being captured are not among them.
std::vector<const ApiCall*> launches_without_kernels(const Trace& trace);

/// The launches of graphs that lack kernels which the graph's other replays have.
std::vector<const ApiCall*> partial_replays(const Trace& trace, const Steps& steps);

/// A file that is cut short can have all the ops, but only the first launches of each thread. These are the
/// later ops that would have launched work.
std::vector<SpanId> ops_past_the_cut(const CallTable& table, const OpTree& ops);

// Times that cannot be true.

/// When each launch was surely done, or `max_time`.
ByLaunch<Nanoseconds> find_deadlines(const Trace& trace, const CallsOfKind& device_syncs);

/// It begins long before its launch, or long after later work of its stream or a sync with the device.
ByLaunch<bool> impossible_starts(const Trace& trace, const ByLaunch<Nanoseconds>& deadlines);

/// It is too short for its work, or runs on through later kernels of its stream or a sync with the device.
/// Those whose starts are impossible are not judged, and judge no others.
ByLaunch<bool> impossible_durations(const CallTable& table, const ByLaunch<Nanoseconds>& deadlines,
                                    const ByLaunch<bool>& is_misplaced);

}  // namespace kprof
