#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "os/child_process.h"

namespace kprof {

/// A program in a process group of its own, so that Ctrl-C is kprof's to handle and nothing that it starts
/// outlives this object. It reads no input.
class ProcessGroup {
 public:
  struct Setting {
    std::vector<std::string> environment;
    std::filesystem::path output;
    std::filesystem::path errors = output;
    std::filesystem::path folder = ".";
  };

  /// The first word is the program's path. Throws Error.
  ProcessGroup(Command command, Setting setting);
  ~ProcessGroup();
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  pid_t id() const { return leader_; }

  /// The exit status as a shell gives it, or nothing while the program runs.
  std::optional<int> poll() const;
  int wait() const;

 private:
  std::optional<int> status(int options) const;

  pid_t leader_ = 0;
};

}  // namespace kprof
