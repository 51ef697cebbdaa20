#include "os/code_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL  // libkprof.so may need no library but libc
#include <xxhash.h>

#include "os/environment.h"
#include "os/files.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t seal_length = 32;

/// It covers the name, so that one kernel cannot pass for another.
std::string seal_of(const fs::path& path, std::string_view code) {
  return fingerprint(path.filename().string() + fingerprint(code));
}

bool is_trusted(const fs::path& path, mode_t type) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
         (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool lets_anyone_rename(const fs::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH;
}

}  // namespace

fs::path code_folder(std::string_view name) {
  fs::path root = cache_folder();
  if (root.empty()) throw FileError("the environment names no home for a cache");
  std::error_code error;
  fs::create_directories(root, error);
  if (!error) root = fs::canonical(root, error);
  if (error) throw FileError("cannot make {}: {}", cache_folder().string(), error.message());
  for (fs::path above = root; above.has_relative_path(); above = above.parent_path()) {
    if (lets_anyone_rename(above)) throw FileError("anyone can write to {}", above.string());
  }
  fs::path folder = root / name;
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    throw FileError("cannot make {}: {}", folder.string(), system_message(errno));
  if (!is_trusted(folder, S_IFDIR))
    throw FileError("{} is not a folder that only you can write to", folder.string());
  return folder;
}

fs::path try_code_folder(std::string_view name) try { return code_folder(name); } catch (const FileError&) {
  return {};
}

void write_sealed(const fs::path& path, std::string_view code) try {
  std::error_code missing;
  if (fs::is_symlink(path, missing)) fs::remove(path, missing);
  DraftFile draft(path, 0644);
  write_all(draft.descriptor(), code);
  write_all(draft.descriptor(), seal_of(path, code));
  draft.replace_target();
} catch (const FileError& error) {
  throw FileError("cannot write to {}: {}", path.parent_path().string(), error.what());
}

bool try_write_sealed(const fs::path& path, std::string_view code) try {
  write_sealed(path, code);
  return true;
} catch (const FileError&) {
  return false;
}

std::optional<std::string> read_sealed(const fs::path& path) {
  std::string code = is_trusted(path, S_IFREG) ? contents_of(path) : "";
  if (code.size() < seal_length) return std::nullopt;
  const std::string seal = code.substr(code.size() - seal_length);
  code.resize(code.size() - seal_length);
  if (seal != seal_of(path, code)) return std::nullopt;
  return code;
}

std::string fingerprint(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace kprof
