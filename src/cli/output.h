#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <vector>

namespace kprof {

/// Where a command's result goes: a file, or standard output if the path is empty or "-".
class Output {
 public:
  /// Throws at once, before a long read, if the file cannot be written, or is under any name one that the
  /// command reads: its `inputs`, or the user's files of `settings`. Without `force`, it does the same for a
  /// recording or a profiler's trace.
  Output(const std::filesystem::path& path, bool force, const std::vector<std::filesystem::path>& inputs,
         const std::vector<std::filesystem::path>& settings = {});

  /// Standard output.
  Output() = default;

  bool is_file() const { return !path_.empty(); }

  /// A file is written whole or not at all. Throws FileError.
  void write(const std::function<void(std::ostream&)>& print) const;
  /// The same for a SQLite file. The journal of an older one is removed, or SQLite would play it into this.
  void write_database(const std::function<void(std::ostream&)>& print) const;

 private:
  void spare_trace() const;

  std::filesystem::path path_;
  bool force_ = false;
};

}  // namespace kprof
