#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"

namespace kprof::advice {

/// One thing that is worth changing.
struct Finding {
  std::string rule;
  std::string subject;  ///< Tells a rule's findings apart, and is the same on every rank.
  std::string title;
  std::string evidence;  ///< Its figures are per step.
  std::string change;
  std::string module;  ///< The innermost that holds all of it, with `*` where instances differ.
  std::string source;  ///< The line that has the most of its time, if that is much.
  std::string range;   ///< Likewise the innermost user range.
  Total saving = 0;    ///< At most, over all the windows. No other finding counts the same time.
};

/// What to change in some of the analysis's windows, from the greatest saving down.
std::vector<Finding> advise(const Analysis& analysis, const std::vector<bool>& windows);

}  // namespace kprof::advice
