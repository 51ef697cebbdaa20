#pragma once

#include <span>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/steps.h"

namespace kprof {

/// A numbered step on one device.
struct DeviceStep {
  const Step* step;
  Index window;
  std::vector<StringId> launches;  ///< Their names, in order.
};

/// Flags the windows of one device's steps that are cut off, warm-up or slow, and marks the rest as steady.
/// Finds the cause of each slow one. The windows need their times and stalls. docs/reports.md has the rules.
void choose_steady_steps(Analysis& analysis, const OpTree& ops, const Steps& steps,
                         std::span<const DeviceStep> of_device);

}  // namespace kprof
