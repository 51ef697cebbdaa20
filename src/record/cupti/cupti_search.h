#pragma once

#include <filesystem>

#include "core/error.h"
#include "os/libraries.h"

namespace kprof::record {

struct FoundCupti {
  void* handle;
  std::filesystem::path path;

  bool has_soname(const char* name) const { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == handle; }

  template <typename Function>
  Function* require(const char* name) const {
    auto* function = find_function<Function>(handle, name);
    if (!function) throw Error("{} has no {}; CUPTI 12 or 13 is needed", path.string(), name);
    return function;
  }
};

/// The libcupti that is already in this process, since two copies do not work together. Failing that, it
/// loads $KPROF_CUPTI, the one that this Python's packages will need, the one that belongs to the process's
/// CUDA runtime, a toolkit's or the system's. Throws Error.
FoundCupti find_cupti();

}  // namespace kprof::record
