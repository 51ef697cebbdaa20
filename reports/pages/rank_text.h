#pragma once

#include <string>
#include <vector>

#include "aggregate/stragglers.h"

namespace kprof {

/// "rank 2", or where no file names a rank, "GPU 1".
std::string name_of(const RankRecord& rank, const Digest& digest);

/// Names the stragglers. Empty if there are none.
std::string straggler_line(const RankComparison& ranks, const Digest& digest);
/// The spread between the ranks, and the stragglers or why none is named.
std::vector<std::string> rank_notes(const RankComparison& ranks, const Digest& digest);

}  // namespace kprof
