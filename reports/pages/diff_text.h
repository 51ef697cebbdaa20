#pragma once

#include <string>
#include <vector>

#include "aggregate/diff.h"
#include "aggregate/gate.h"

namespace kprof {

/// The sentences below a diff's rows.
std::vector<std::string> diff_notes(const Diff& diff, const Digest& before, const Digest& after);

std::string explain(const GateFailure& failure, double limit);

}  // namespace kprof
