#include "record/common/file_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

namespace kprof::record {

namespace fs = std::filesystem;

fs::path tagged(const fs::path& path, std::string_view tag) {
  return path.parent_path() / fmt::format("{}.{}{}", path.stem().string(), tag, path.extension().string());
}

fs::path preferred_name(const fs::path& output, std::optional<Rank> job) {
  return job && job->world_size > 1 ? tagged(output, fmt::format("rank{}", job->rank)) : output;
}

std::vector<fs::path> existing_recordings(const fs::path& output) {
  std::error_code unreadable;
  const std::string prefix = output.stem().string() + ".";
  std::vector<fs::path> found;
  for (const auto& file : fs::directory_iterator(fs::absolute(output).parent_path(), unreadable)) {
    const std::string name = file.path().filename();
    const bool is_tagged = name.starts_with(prefix) && name.ends_with(output.extension().string());
    if ((is_tagged || name == output.filename()) && file.is_regular_file(unreadable) &&
        !fs::is_empty(file, unreadable))
      found.push_back(output.parent_path() / name);
  }
  std::ranges::sort(found);
  return found;
}

std::string stamp_of_recordings(const fs::path& output) {
  std::error_code gone;
  std::uint64_t sum = 0;
  for (const fs::path& path : existing_recordings(output))
    sum += static_cast<std::uint64_t>(fs::last_write_time(path, gone).time_since_epoch().count());
  return std::to_string(sum);
}

}  // namespace kprof::record
