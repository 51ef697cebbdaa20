#pragma once

#include <sys/types.h>

#include <filesystem>

// Faults throw FileError with the system's words, and without the file's name.

namespace kprof {

/// The absolute path that writing to `path` would reach, also if a symbolic link leads to nothing yet. The
/// links in /proc are not followed: they stand for open descriptors.
std::filesystem::path behind_links(const std::filesystem::path& path);

/// A file that gets its name only when it is whole. Until then it has none, so that not even a kill leaves a
/// part behind. Where the file system cannot do that, as on NFS, it has a hidden one.
class DraftFile {
 public:
  explicit DraftFile(const std::filesystem::path& target, mode_t mode = 0666);
  ~DraftFile();
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  int descriptor() const { return descriptor_; }

  /// Takes the name from any file that has it.
  void replace_target();
  /// False if the name is taken, or the file system has no hard links.
  bool become_target_if_free();

 private:
  void save() const;
  bool link_as(const std::filesystem::path& name) const;

  std::filesystem::path target_;
  std::filesystem::path hidden_name_;
  int descriptor_ = -1;
};

}  // namespace kprof
