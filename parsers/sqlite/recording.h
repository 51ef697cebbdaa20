#pragma once

#include <filesystem>
#include <string_view>

#include "parsers/input/progress.h"
#include "trace/trace.h"

namespace kprof {

/// Is the SQLite file that starts with `head` one of kprof's own recordings?
bool is_recording(std::string_view head);

/// It may still be growing, or have been left by a crash. Either way it is not changed.
Trace read_recording(const std::filesystem::path& path, const ReadProgress& progress = {});

}  // namespace kprof
