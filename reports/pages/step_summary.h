#pragma once

#include <optional>
#include <string>
#include <vector>

#include "aggregate/digest.h"

namespace kprof {

/// The summary's sentences on steps: how long one takes and where that goes, and which are slow and why.
std::vector<std::string> step_lines(const Digest& digest);

/// Names the greatest cause of idle time, if it is a tenth of the time and none of the first `shown`
/// findings has most of it.
std::optional<std::string> untold_stall(const Digest& digest, std::size_t shown);

/// "warm-up step 0, slow step 7 and evaluation", or nothing if per-step figures leave nothing out.
std::string left_out_of_steps(const Digest& digest);

}  // namespace kprof
