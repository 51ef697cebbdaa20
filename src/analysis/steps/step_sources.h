#pragma once

#include "analysis/steps/steps.h"

// Each way to find the steps of one process. They are in order, and there are none if that way does not
// apply. A number is the least that the step can have: each also comes after that of the step before.

namespace kprof {

/// The outermost of the ranges, which are in order of their starts. Each has the number in its
/// name, or 0. Adds to `used` the ranges that mark a step.
std::vector<Step> steps_of_ranges(const OpTree& ops, std::span<const SpanId> ranges, bool are_numbered,
                                  std::set<SpanId>& used);

/// A step ends with the optimizer's first step after a backward pass, and with any others that follow that or
/// run in its hooks.
std::vector<Step> steps_of_optimizer(const OpTree& ops, const TrainingLoop& loop);

/// A step begins with each call of the outermost module that takes the most time.
std::vector<Step> steps_of_model(const Trace& trace, const OpTree& ops, const TrainingLoop& loop);

/// Start-up in a trace without steps: the times in which a process compiles, and a long one before its first
/// matrix work in which it copies or fills weights and hardly computes. None if that would leave no work.
std::vector<Step> start_up_of(const CallTable& table, const OpTree& ops, const TrainingLoop& loop,
                              std::vector<Interval> compiling, bool is_at_start);

}  // namespace kprof
