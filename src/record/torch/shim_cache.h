#pragma once

#include <filesystem>

namespace kprof::record {

/// Loads the shim for the `libtorch_cpu.so` that is in this process, building it from the files in `sources`
/// unless the cache has it. Returns dlopen's handle. Throws Error.
void* load_shim(const std::filesystem::path& libtorch, const std::filesystem::path& sources);

}  // namespace kprof::record
