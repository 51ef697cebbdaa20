#include "gen/run/cache.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/lists.h"
#include "core/scratch_folder.h"
#include "os/code_cache.h"
#include "os/files.h"

namespace kprof::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_files = 4000;

std::atomic<bool> has_passing_folder = false;

/// Where the cache is read-only, full or unsafe, files last as long as the process.
const fs::path& passing_folder() {
  static const ScratchFolder scratch;
  has_passing_folder = true;
  return scratch.path();
}

void remove_least_used(const fs::path& folder) {
  std::error_code gone;
  const std::vector<fs::path> paths(fs::directory_iterator(folder, gone), {});
  if (paths.size() <= max_files) return;
  auto files = transformed(
      paths, [&](const fs::path& path) { return std::pair(fs::last_write_time(path, gone), path); });
  std::ranges::sort(files);
  for (std::size_t i = 0; i < max_files / 4; ++i) fs::remove(files[i].second, gone);
}

}  // namespace

fs::path cached_file(std::string_view recipe, const std::function<void(const fs::path&)>& build) {
  const std::string name = fingerprint(recipe);
  const fs::path folder = try_code_folder("kernels");
  if (std::error_code read_only; !folder.empty() && read_sealed(folder / name)) {
    fs::last_write_time(folder / name, fs::file_time_type::clock::now(), read_only);
    return folder / name;
  }
  if (has_passing_folder && read_sealed(passing_folder() / name)) return passing_folder() / name;

  const ScratchFolder scratch;
  build(scratch.path() / "built");
  const std::string code = contents_of(scratch.path() / "built");
  if (!folder.empty()) remove_least_used(folder);
  if (!folder.empty() && try_write_sealed(folder / name, code)) return folder / name;
  write_sealed(passing_folder() / name, code);
  return passing_folder() / name;
}

std::string read_cached_file(const fs::path& path) {
  if (std::optional<std::string> code = read_sealed(path)) return std::move(*code);
  throw FileError("{} changed while it was in use", path.string());
}

}  // namespace kprof::gen
