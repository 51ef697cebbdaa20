#pragma once

#include <string>
#include <vector>

#include "aggregate/diff.h"
#include "aggregate/gate.h"
#include "reports/tables/table.h"

namespace kprof {

/// The sentences below a diff's rows.
std::vector<std::string> diff_notes(const Diff& diff, const Digest& before, const Digest& after);

std::string explain(const GateFailure& failure, double limit);

/// The mean step before, what changed it, and the step after. The changes add up to the difference.
Table parts_of_change(const Diff& diff, const Digest& before, const Digest& after);

}  // namespace kprof
