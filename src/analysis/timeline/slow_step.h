#pragma once

#include <map>
#include <string>

#include "analysis/analysis.h"

namespace kprof {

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

/// What `slow` has more of than `usual`.
SlowStep explain_slow_step(StepProfile slow, StepProfile usual);

}  // namespace kprof
