#pragma once

#include <fcntl.h>
#include <sys/types.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

#include "core/error.h"

namespace kprof {

/// The system's words for an `errno`.
inline std::string system_message(int error) { return std::generic_category().message(error); }

/// An open file. Throws FileError, with the file's name.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ >= 0) return;
    const std::string reason = system_message(errno);
    throw FileError("cannot {} {}: {}", flags == O_RDONLY ? "read" : "write", path.string(), reason);
  }
  /// Takes what `open` returned. A failure is thrown without a name.
  explicit Descriptor(int number) : number_(number) {
    if (number_ < 0) throw FileError("{}", system_message(errno));
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

/// Empty if the file cannot be read.
std::string contents_of(const std::filesystem::path& path);

/// Throws FileError, without the file's name.
void write_all(int descriptor, std::string_view bytes);

// From here on, faults throw FileError with the system's words, and without the file's name.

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
