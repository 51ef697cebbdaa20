#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/analysis.h"

// Which windows per-step figures rest on. docs/reports.md has the rules.

namespace kprof {

/// What bears on that, of the trace as a whole.
struct RunFacts {
  bool is_host_only = false;
  bool has_rank = false;
  bool is_cut_short = false;
};

RunFacts facts_of(const Analysis& analysis);

/// Takes every whole step for steady. In a long run nearly all are.
ByWindow<Window> guess_steady(ByWindow<Window> windows, RunFacts facts);

/// What one step spends its time on, by name.
struct StepProfile {
  using Times = std::map<std::string, Total, std::less<>>;

  Window window;
  bool is_on_host = false;
  Times ranges;
  Times work;
  std::map<Use, Times> stalls;
};

StepProfile profile_of(const Analysis& analysis, const DeviceStep& step);

struct JudgedSteps {
  ByWindow<Window> windows;  ///< With those flagged that are cut off, warm-up, slow or steady.
  std::vector<SlowStep> slowest;
};

/// The steps are in order of process, device and time. Only a few are profiled.
JudgedSteps judge_steps(ByWindow<Window> windows, std::span<const DeviceStep> steps, RunFacts facts,
                        const std::function<StepProfile(const DeviceStep&)>& profile);

}  // namespace kprof
