#include "gen/run/cache.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/file.h"
#include "core/scratch_folder.h"
#include "os/environment.h"

namespace kprof::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t seal_length = 32;
constexpr std::size_t max_files = 4000;

/// Code is loaded from it, so nobody else may be able to write there.
bool make_private(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), 0700);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && access(folder.c_str(), W_OK) == 0;
}

/// Without a usable cache, as in a container with a read-only home, files last as long as the process.
fs::path kernel_folder() {
  if (const fs::path root = cache_folder(); !root.empty() && make_private(root / "kernels"))
    return root / "kernels";
  static const ScratchFolder scratch;
  return scratch.path();
}

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(text).str();
}

/// A file ends in the fingerprint of the rest, which loaders ignore.
bool is_whole(std::string_view contents) {
  return contents.size() > seal_length &&
         contents.ends_with(fingerprint(contents.substr(0, contents.size() - seal_length)));
}

void remove_least_used(const fs::path& folder) {
  std::error_code gone;
  const std::vector<fs::path> paths(fs::directory_iterator(folder, gone), {});
  if (paths.size() <= max_files) return;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  files.reserve(paths.size());
  for (const fs::path& path : paths) files.emplace_back(fs::last_write_time(path, gone), path);
  std::ranges::sort(files);
  for (std::size_t i = 0; i < max_files / 4; ++i) fs::remove(files[i].second, gone);
}

}  // namespace

fs::path cached_file(std::string_view recipe, const std::function<void(const fs::path&)>& build) {
  const fs::path folder = kernel_folder();
  fs::path path = folder / fingerprint(recipe);
  std::error_code ignored;
  if (is_whole(contents_of(path))) {
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return path;
  }
  remove_least_used(folder);

  const ScratchFolder scratch;
  build(scratch.path() / "built");
  const std::string contents = contents_of(scratch.path() / "built");
  const fs::path draft = fmt::format("{}.{}.{}", path.string(), getpid(), scratch.path().filename().string());
  std::ofstream file(draft, std::ios::binary);
  file << contents << fingerprint(contents);
  file.close();
  if (file.fail() || std::rename(draft.c_str(), path.c_str()) != 0) {
    const std::string cause = last_system_error();
    fs::remove(draft, ignored);
    throw FileError("cannot write to {} (see KPROF_CACHE_DIR): {}", folder.string(), cause);
  }
  return path;
}

std::string read_cached_file(const fs::path& path) {
  std::string contents = contents_of(path);
  if (!is_whole(contents)) throw FileError("{} changed while it was in use", path.string());
  contents.resize(contents.size() - seal_length);
  return contents;
}

std::string fingerprint(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace kprof::gen
