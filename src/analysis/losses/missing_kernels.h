#pragma once

#include <vector>

#include "analysis/steps/steps.h"

// The signs that kernels ran which the trace does not have.

namespace kprof {

/// One call for each such launch. Launches into a graph that is being captured are not among them.
std::vector<const ApiCall*> launches_without_kernels(const Trace& trace);

/// The launches of graphs that lack kernels which the graph's other replays have.
std::vector<const ApiCall*> partial_replays(const Trace& trace, const Steps& steps);

/// A file that is cut short can have all the ops, but only the first launches of each thread. These are the
/// later ops that would have launched work.
std::vector<SpanId> ops_past_the_cut(const CallTable& table, const OpTree& ops);

}  // namespace kprof
