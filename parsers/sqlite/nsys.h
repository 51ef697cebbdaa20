#pragma once

#include "core/sqlite.h"
#include "parsers/input/progress.h"
#include "trace/trace.h"

namespace kprof {

bool is_nsys_export(const Database& database);

/// Reads what `nsys export --type sqlite` writes.
Trace read_nsys(const Database& database, const ReadProgress& progress = {});

}  // namespace kprof
