#pragma once

#include "core/sqlite.h"
#include "parsers/input/progress.h"
#include "trace/trace.h"

// The `trace_` tables of an exported database hold a Trace as it was read. docs/export.md describes the file.

namespace kprof {

/// Marks an empty database as an export, and fills those tables.
void write_stored_trace(const Trace& trace, Database& database);

bool holds_stored_trace(const Database& database);

/// Throws FileError for a later version of the format.
Trace read_stored_trace(const Database& database, const ReadProgress& progress);

}  // namespace kprof
