#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>

#include "core/scratch_folder.h"
#include "os/child_process.h"

namespace kprof {

/// A temporary folder for large things, which is also removed when SIGINT, SIGTERM, SIGHUP or SIGQUIT ends
/// the program. It sets handlers, so it is not for the recorder. Throws FileError.
class GuardedFolder {
 public:
  GuardedFolder();
  ~GuardedFolder();
  GuardedFolder(const GuardedFolder&) = delete;
  GuardedFolder& operator=(const GuardedFolder&) = delete;

  const std::filesystem::path& path() const { return folder_.path(); }

  /// Runs a program with this as its working and temporary folder, and returns its exit status. What it
  /// prints goes to the two files here. A signal that removes the folder kills it first.
  int run(Command command, const std::filesystem::path& output, const std::filesystem::path& errors);

  /// For a signal handler that then ends the program. Other threads stop at their next use of this class.
  static void remove_all();

 private:
  ScratchFolder folder_;
  std::atomic<pid_t> running_ = 0;
  GuardedFolder* next_ = nullptr;
};

}  // namespace kprof
