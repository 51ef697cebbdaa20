#pragma once

#include "core/sqlite.h"
#include "parsers/input/progress.h"
#include "parsers/markers/marker_importer.h"
#include "trace/trace.h"

namespace kprof {

bool is_nsys_export(const Database& database);

/// Reads what `nsys export --type sqlite` writes.
Trace read_nsys(const Database& database, const ReadProgress& progress = {},
                MarkerText marker_text = MarkerText::parsed);

bool is_nvprof_export(const Database& database);

/// Reads what `nvprof -o` writes, whether it is named .sql, .prof or .nvvp.
Trace read_nvprof(const Database& database, const ReadProgress& progress = {},
                  MarkerText marker_text = MarkerText::parsed);

}  // namespace kprof
