#pragma once

#include <string>

#include "gen/kernel.h"

// A kernel as a shared library. One for CUDA holds its cubin, and needs only the driver. These throw as the
// compilers do.

namespace kprof::gen {

/// The bytes of a library with the entry points of the kernel's source. On CUDA they return a CUresult.
std::string shared_library(const Kernel& kernel);

/// For `kprof.load`. It keeps what is prepared from constants apart from the rest of the workspace, so that
/// many layers can share one scratch space, and many threads one layer's weights. It exports
///
///     struct Call { long long prepares, rows; void* stream; char *packed, *scratch; void* arguments[]; };
///     int run_loaded_kernel(const Call*);
struct LoadableLibrary {
  std::string bytes;
  std::int64_t packed_bytes = 0;
  std::int64_t scratch_bytes = 0;
};
LoadableLibrary loadable_library(const Kernel& kernel);

}  // namespace kprof::gen
