#pragma once

#include <filesystem>

namespace kprof::record {

struct FoundCupti {
  void* handle;
  std::filesystem::path path;
};

/// The libcupti that is already in this process, since two copies do not work together. Failing that, it
/// loads $KPROF_CUPTI, the one that belongs to the process's CUDA runtime, a toolkit's or the system's.
/// Throws Error.
FoundCupti find_cupti();

}  // namespace kprof::record
