#pragma once

#include "analysis/steps/steps.h"

namespace kprof {

/// The steps that a serving engine marks in one process, with their phases and batches. `ranges` are its
/// marks, in order of their starts.
std::vector<Step> steps_of_engine(const CallTable& table, const OpTree& ops, std::span<const SpanId> ranges);

/// Steps that are calls of one of Hugging Face's language models get their phases and batches, if some of
/// them decode.
void mark_generation(std::vector<Step>& steps, const Trace& trace, const OpTree& ops,
                     const TrainingLoop& loop);

}  // namespace kprof
