#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <vector>

namespace kprof {

/// Where a command's result goes: a file, or standard output if the path is empty or "-".
class Output {
 public:
  /// Throws at once, before a long read, if the file is one of `inputs` or its folder cannot be written.
  Output(const std::filesystem::path& path, const std::vector<std::filesystem::path>& inputs);

  bool is_file() const { return !path_.empty(); }

  /// A file is written whole or not at all. Throws FileError.
  void write(const std::function<void(std::ostream&)>& print) const;

 private:
  std::filesystem::path path_;
};

}  // namespace kprof
