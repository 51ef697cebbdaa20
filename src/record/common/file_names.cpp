#include "record/common/file_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "record/common/environment.h"

namespace kprof::record {

namespace fs = std::filesystem;

fs::path tagged(const fs::path& path, std::string_view tag) {
  return path.parent_path() / fmt::format("{}.{}{}", path.stem().string(), tag, path.extension().string());
}

fs::path preferred_name(const fs::path& output) {
  const std::optional<Rank> job = rank_from_environment();
  return job && job->world_size > 1 ? tagged(output, fmt::format("rank{}", job->rank)) : output;
}

bool any_recording_exists(const fs::path& output) {
  std::error_code unreadable;
  const std::string prefix = output.stem().string() + ".";
  return fs::exists(output, unreadable) ||
         std::ranges::any_of(fs::directory_iterator(output.parent_path(), unreadable), [&](const auto& file) {
           const std::string name = file.path().filename();
           return name.starts_with(prefix) && name.ends_with(output.extension().string());
         });
}

}  // namespace kprof::record
