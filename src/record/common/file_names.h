#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "record/common/settings.h"

namespace kprof::record {

/// "run.sqlite" with the tag "rank3" is "run.rank3.sqlite".
std::filesystem::path tagged(const std::filesystem::path& path, std::string_view tag);

/// The name that a process asks for first: `output`, tagged with the rank in a job of several ranks.
std::filesystem::path preferred_name(const std::filesystem::path& output,
                                     std::optional<Rank> job = rank_from_environment());

/// The files that are named `output`, with or without tags, and are not empty. They are sorted.
std::vector<std::filesystem::path> existing_recordings(const std::filesystem::path& output);

/// Changes whenever one of `existing_recordings` is written. It does not rely on this machine's clock.
std::string stamp_of_recordings(const std::filesystem::path& output);

/// The folder beside libkprof.so that holds the writer and the Python hooks.
inline std::filesystem::path support_folder(const std::filesystem::path& library) {
  return library.parent_path() / "kprof-recorder";
}

}  // namespace kprof::record
