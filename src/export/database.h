#pragma once

#include <ostream>
#include <string>

#include "analysis/analysis.h"

namespace kprof {

/// Writes an SQLite file that holds the trace, and a view for each view of its report. Throws FileError.
void write_database(std::string file, Trace trace, const Knowledge& knowledge, std::ostream& out);

}  // namespace kprof
