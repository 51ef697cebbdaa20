#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/error.h"

namespace kprof {

/// A new temporary folder, removed again with all that it holds. Throws FileError.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code error;
    std::string name = std::filesystem::temp_directory_path(error) / "kprof-XXXXXX";
    if (!error && !mkdtemp(name.data())) error.assign(errno, std::generic_category());
    if (error) throw FileError("cannot make a temporary folder (see TMPDIR): {}", error.message());
    path_ = name;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace kprof
