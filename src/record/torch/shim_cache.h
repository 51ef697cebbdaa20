#pragma once

#include <filesystem>

#include "record/common/child_process.h"

namespace kprof::record {

/// $CXX, or else the first C++ compiler in PATH. Throws Error if there is none.
Command find_compiler();

/// Loads the shim for the `libtorch_cpu.so` that is in this process, building it from the files in `sources`
/// unless the cache has it. Returns dlopen's handle. Throws Error.
void* load_shim(const std::filesystem::path& libtorch, const std::filesystem::path& sources);

}  // namespace kprof::record
