#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "core/sqlite.h"
#include "parsers/input/byte_source.h"
#include "parsers/input/progress.h"
#include "trace/trace.h"

// The outputs of rocprofv3. Each reader gives a trace for each process, and at least one.

namespace kprof {

bool is_rocprof_json(std::string_view head);
std::vector<Trace> read_rocprof_json(ByteSource& source);

/// Also true of the other tables of a run, which the reader refuses with the name of the right one.
bool is_rocprof_csv(std::string_view head);
/// `source` is the kernel trace. The agents, calls, markers and copies come from the files beside `path`.
std::vector<Trace> read_rocprof_csv(ByteSource& source, std::string_view head,
                                    const std::filesystem::path& path);

bool is_rocpd(const Database& database);
std::vector<Trace> read_rocpd(const Database& database, const ReadProgress& progress);

}  // namespace kprof
