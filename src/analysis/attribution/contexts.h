#pragma once

#include <span>
#include <vector>

#include "analysis/calls.h"
#include "analysis/op_tree.h"

namespace kprof {

class Steps;
class TrainingLoops;

/// The context that a call would have at each place.
std::vector<Context> contexts_at(std::span<const Place> places, const Trace& trace, const OpTree& ops,
                                 const TrainingLoops& loops, const Steps& steps);

}  // namespace kprof
