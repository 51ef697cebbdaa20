#pragma once

#include "analysis/steps/steps.h"

namespace kprof {

struct PartedSteps {
  std::vector<Step> steps;
  std::size_t most_lead = SIZE_MAX;
};

/// Gives each step of a process its phase, and cuts evaluation out of the training steps.
///
/// Evaluation is matrix work that no backward pass differentiates, before or after a step's training, or a
/// range that is named for it. As much of that as most steps have is training all the same: it is a teacher,
/// or a frozen encoder. A step that only evaluates, among steps that train, loses its number unless
/// `keeps_numbers`.
///
/// A loop that validates after every step has that at the start of all steps but the first. So no more than
/// `most_lead` ops at the start of a step count as training. Without it, it is worked out from these steps.
PartedSteps part_evaluation(const std::vector<Step>& steps, const OpTree& ops, const TrainingLoops& loops,
                            const TrainingLoop& loop, bool keeps_numbers,
                            std::optional<std::size_t> most_lead, bool goes_on);

}  // namespace kprof
