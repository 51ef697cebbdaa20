#pragma once

#include <map>
#include <string>
#include <vector>

#include "reports/digest.h"

namespace kprof {

/// How one rank stands among the others. Times are per step.
struct Standing {
  Total wait = 0;
  Total lateness = 0;
  bool is_straggler = false;
};

struct RankComparison {
  /// By rank. One that has no peer with as many collectives in the same step has no standing.
  std::map<std::int64_t, Standing> standings;
  bool has_peers = false;          ///< Some could be compared.
  std::string straggler;           ///< "rank 2", or the latest if there are several.
  std::string verdict;             ///< Names the straggler, and is empty if there is none.
  std::vector<std::string> notes;  ///< The spread, and the verdict or why there is none.
};

/// A collective ends on all its ranks at once, so the rank that arrives last spends the least time in it.
/// That takes only durations, and no clock that hosts share. Where no file names a rank, each GPU stands for
/// one.
RankComparison compare_ranks(const Digest& digest);

}  // namespace kprof
