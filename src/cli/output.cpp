#include "cli/output.h"

#include <unistd.h>

#include <fstream>
#include <iostream>

#include "core/error.h"
#include "core/file.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

/// Such as /dev/null or a pipe, which a rename would destroy.
bool is_special(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing);
}

/// Follows a link, so that the file behind it is the one replaced.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : real;
}

[[noreturn]] void cannot_write(const fs::path& path, std::string_view cause) {
  throw FileError("{}: cannot write it: {}", path.string(), cause);
}

bool write_file(const fs::path& path, const std::function<void(std::ostream&)>& print) {
  std::ofstream file(path, std::ios::binary);
  if (file) print(file);
  file.close();
  return !file.fail();
}

}  // namespace

Output::Output(const fs::path& path, const std::vector<fs::path>& inputs) : path_(path == "-" ? "" : path) {
  if (!is_file() || is_special(path_)) return;
  std::error_code missing;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, missing)) {
      throw UsageError("-o {} would overwrite an input", path_.string());
    }
  }
  if (fs::is_directory(path_, missing)) cannot_write(path_, "it is a folder");
  if (access(real_path(path_).parent_path().c_str(), W_OK) != 0) cannot_write(path_, last_system_error());
}

void Output::write(const std::function<void(std::ostream&)>& print) const {
  if (!is_file()) {
    print(std::cout);
    if (!std::cout.flush()) cannot_write("standard output", last_system_error());
  } else if (is_special(path_)) {
    if (!write_file(path_, print)) cannot_write(path_, last_system_error());
  } else {
    const fs::path target = real_path(path_);
    const fs::path draft = target.parent_path() / fmt::format(".kprof-{}.tmp", getpid());
    try {
      if (!write_file(draft, print) || std::rename(draft.c_str(), target.c_str()) != 0)
        cannot_write(path_, last_system_error());
    } catch (...) {
      unlink(draft.c_str());
      throw;
    }
  }
}

}  // namespace kprof
