#pragma once

#include "aggregate/digest.h"
#include "analysis/analysis.h"

// What the program goes on to do with a file that it has read.

namespace kprof::fuzz {

/// With the built-in knowledge. Checks that no launch and no time is lost.
Analysis analyse_checked(Trace trace);

/// The summary, the advice and every column of every grouped view.
void print_reports(const Digest& digest);

}  // namespace kprof::fuzz
