#pragma once

#include <filesystem>
#include <string>

#include "record/common/settings.h"

namespace kprof::record {

struct OutputRequest {
  std::filesystem::path path;
  bool force = false;
  std::string run;  ///< The same for all processes of one run, whose files even `force` leaves alone.
  std::optional<Rank> rank;
  bool is_provisional =
      false;  ///< The rank may change, so its name is left for whoever turns out to have it.
};

/// Makes an empty recording and returns its path: the preferred name if that is free, and otherwise the same
/// tagged with the host and `pid`. Throws FileError, with the file's name.
std::filesystem::path create_recording(const OutputRequest& request, int pid);

/// Moves a closed recording to the name that `create_recording` would choose now, and returns where it then
/// is.
std::filesystem::path rename_recording(const std::filesystem::path& path, const OutputRequest& request,
                                       int pid);

}  // namespace kprof::record
