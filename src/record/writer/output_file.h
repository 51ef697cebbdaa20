#pragma once

#include <filesystem>
#include <string>

namespace kprof::record {

struct OutputRequest {
  std::filesystem::path path;
  bool force = false;
  std::string run;  ///< The same for all processes of one run, whose files even `force` leaves alone.
};

/// Makes an empty recording and returns its path: the preferred name if that is free, and otherwise the same
/// tagged with the host and `pid`. Throws FileError, with the file's name.
std::filesystem::path create_recording(const OutputRequest& request, int pid);

}  // namespace kprof::record
