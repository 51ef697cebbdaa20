#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gen/target.h"

// These throw MissingTool, or Error with the compiler's words. They can run on several threads at once.

namespace kprof::gen {

/// A shared library, built by the system's compiler or found in the cache.
std::filesystem::path compile_for_host(const std::string& source, const std::vector<std::string>& flags);

/// Loads such a library for good, and finds one of its functions.
void* load_function(const std::filesystem::path& library, const std::string& name);

struct CudaBinary {
  std::string cubin;
  std::string ptx;
  std::string log;  ///< With what ptxas says of registers and spills.
};

/// By NVRTC, which needs no GPU.
CudaBinary compile_for_gpu(const std::string& source, const Target& target);

struct NvrtcVersion {
  int major = 0;
  int minor = 0;
  std::filesystem::path path;
};

/// Loads NVRTC, if that has not been done.
NvrtcVersion nvrtc_version();

/// The cubin of `compile_for_gpu`, through the cache.
std::string cached_cubin(const std::string& source, const Target& target);

/// What ptxas said that those kernels store to local memory for want of registers, through the same cache.
int spilled_bytes(const std::string& source, const Target& target);

/// Changes when the compiler for this target does.
std::string compiler_identity(const Target& target);

}  // namespace kprof::gen
