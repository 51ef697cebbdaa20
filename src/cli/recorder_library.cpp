#include "cli/recorder_library.h"

#include "core/error.h"

namespace kprof {

std::filesystem::path recorder_library() {
  namespace fs = std::filesystem;
  const fs::path programs = fs::canonical("/proc/self/exe").parent_path();
  const fs::path installed = (programs / KPROF_LIBRARIES_FROM_PROGRAMS).lexically_normal();
  for (const fs::path& folder : {programs, installed}) {
    fs::path library = folder / "libkprof.so";
    if (!fs::exists(library)) continue;
    if (library.native().find_first_of(": ") == std::string::npos) return library;
    throw FileError("LD_PRELOAD cannot name {}: move it to a path without spaces or colons",
                    library.string());
  }
  throw FileError("libkprof.so is in neither {} nor {}", programs.string(), installed.string());
}

}  // namespace kprof
