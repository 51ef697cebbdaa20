#pragma once

#include <ostream>

#include "reports/filter.h"

namespace kprof {

/// Writes a timeline in the Trace Event format: the launches that pass the filter, each with its op and its
/// figures, and what the host did from the first of them to the last.
void write_perfetto(const Source& source, const Filter& filter, std::ostream& out);

}  // namespace kprof
