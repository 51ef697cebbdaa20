#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "reports/launch_ref.h"

namespace kprof {

/// Tells how much of the time has a cost, and for the rest why not and what would mend it.
class Coverage {
 public:
  void add(const LaunchRef& ref);

  std::string headline() const;
  /// Each begins with a share of the time, in `share_width` columns.
  std::vector<std::string> details() const;
  static constexpr std::size_t share_width = 8;

 private:
  using TimeByOp = std::map<std::string, Total, std::less<>>;

  std::string percent(Total duration) const;
  std::string advice(Gap gap, const TimeByOp& ops) const;

  Total whole_ = 0;
  Total modelled_ = 0;
  Total inferred_ = 0;
  Total inexact_ = 0;
  std::map<Gap, TimeByOp> gaps_;
  std::map<Excess, Total> above_limit_;
  bool has_nvtx_format_ = false;
  bool has_whole_graphs_ = false;
};

/// For each device that did modelled work but has no peaks, a sentence on how to supply them.
std::set<std::string> missing_peaks(const Analysis& analysis, bool of_unnamed_devices = true);

}  // namespace kprof
