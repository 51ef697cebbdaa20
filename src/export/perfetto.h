#pragma once

#include <ostream>

#include "aggregate/filter.h"
#include "aggregate/source_sink.h"

namespace kprof {

/// Writes a timeline in the Trace Event format: the launches that pass the filter, each with its op and its
/// figures, and what the host did from the first of them to the last. The sources are those of one file.
/// Throws FileError, having written nothing, if there is nothing to show.
void write_perfetto(const SourceFeed& feed, const Filter& filter, std::ostream& out);

}  // namespace kprof
