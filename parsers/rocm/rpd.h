#pragma once

#include "core/sqlite.h"
#include "parsers/input/progress.h"
#include "trace/trace.h"

namespace kprof {

/// Is it a database of AMD's rocmProfileData tracer? That of rocprofv3 has other tables with the same prefix.
bool is_rpd(const Database& database);

Trace read_rpd(const Database& database, const ReadProgress& progress);

}  // namespace kprof
