#pragma once

#include "analysis/steps/steps.h"

// Start-up in a trace without steps.

namespace kprof {

/// The times in which a process compiles, and a long one before its first matrix work in which it copies
/// or fills weights and hardly computes. There are none if that would leave no work.
std::vector<Step> start_up_of(const CallTable& table, const OpTree& ops, const TrainingLoop& loop,
                              std::vector<Interval> compiling, bool is_at_start);

}  // namespace kprof
