#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "reports/launch_ref.h"

namespace kprof {

/// Tells how much of the time has a cost, and for the rest why not and what would mend it.
struct Coverage {
  using TimeByOp = std::map<std::string, Total, std::less<>>;

  Total whole = 0;
  Total modelled = 0;
  Total inferred = 0;
  Total inexact = 0;
  std::map<Gap, TimeByOp> gaps;
  std::map<Excess, Total> above_limit;
  bool has_nvtx_format = false;
  bool has_whole_graphs = false;

  void add(const LaunchRef& ref);
  void merge(const Coverage& other);

  std::string headline() const;
  /// Each begins with a share of the time, in `share_width` columns.
  std::vector<std::string> details() const;
  static constexpr std::size_t share_width = 8;

 private:
  std::string percent(Total duration) const;
  std::string advice(Gap gap, const TimeByOp& ops) const;
};

/// The names of those that did modelled work.
std::set<std::string> devices_without_peaks(const Analysis& analysis);
std::string how_to_supply_peaks(std::string_view device);

}  // namespace kprof
