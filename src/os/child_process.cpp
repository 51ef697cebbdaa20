#include "os/child_process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"
#include "core/lists.h"
#include "os/blocked_signals.h"
#include "os/environment.h"
#include "os/files.h"

namespace kprof {
namespace {

/// A process that calls exec always signals its parent when it ends. So the command is the child of a
/// go-between, which is cloned without an exit signal and never calls exec.
class Spawn {
 public:
  Spawn(Command command, const char* output, bool detached)
      : command_(std::move(command)), detached_(detached) {
    posix_spawn_file_actions_init(&files_);
    posix_spawn_file_actions_addopen(&files_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files_, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (!detached) posix_spawn_file_actions_adddup2(&files_, STDOUT_FILENO, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes_);
    posix_spawnattr_setsigmask(&attributes_, &none);
    posix_spawnattr_setflags(&attributes_, detached ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETSIGMASK);
  }
  ~Spawn() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&files_);
  }
  Spawn(const Spawn&) = delete;
  Spawn& operator=(const Spawn&) = delete;

  bool run() {
    std::vector<char> stack(256 << 10);
    const BlockedSignals blocked;  // the go-between shares our memory, so no handler may run in it
    const pid_t child = clone(go_between, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, this);
    if (child < 0) error_ = errno;
    if (child > 0) waitpid(child, nullptr, __WALL);
    if (error_ != 0) throw Error("cannot run {}: {}", command_.front(), system_message(error_));
    return status_ == 0;
  }

  pid_t pid() const { return pid_; }

 private:
  static int go_between(void* context) {
    Spawn& self = *static_cast<Spawn*>(context);
    std::signal(SIGCHLD, SIG_DFL);
    self.error_ = posix_spawn(&self.pid_, self.arguments_.front(), &self.files_, &self.attributes_,
                              self.arguments_.data(), self.variables_.data());
    if (self.error_ == 0 && !self.detached_) waitpid(self.pid_, &self.status_, 0);
    return 0;
  }

  Command command_;
  bool detached_;
  std::vector<std::string> environment_ = environment_without_recorder();
  std::vector<char*> arguments_ = c_strings(command_);
  std::vector<char*> variables_ = c_strings(environment_);
  posix_spawn_file_actions_t files_{};
  posix_spawnattr_t attributes_{};
  pid_t pid_ = 0;
  int error_ = 0;
  int status_ = -1;
};

bool is_program(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  auto pointers = transformed(strings, [](std::string& string) { return string.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

bool run_unnoticed(const Command& command, const std::filesystem::path& log) {
  return Spawn(command, log.c_str(), false).run();
}

pid_t start_detached(const Command& command) {
  Spawn spawn(command, "/dev/null", true);
  spawn.run();
  return spawn.pid();
}

bool has_ended(pid_t process) {
  if (kill(process, 0) != 0) return true;
  // In a container nobody may reap it. The state follows the program's name, which is in parentheses.
  const std::string status = contents_of(fmt::format("/proc/{}/stat", process));
  return !status.empty() && status.substr(status.rfind(')') + 1).starts_with(" Z");
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? std::optional(name) : std::nullopt;
  for (const std::filesystem::path folder : split_list(environment_value("PATH"))) {
    if (is_program(folder / name)) return folder / name;
  }
  return std::nullopt;
}

Command find_compiler() {
  if (Command chosen = split_list(environment_value("CXX"), " "); !chosen.empty()) {
    const auto program = find_program(chosen.front());
    if (!program) throw Error("there is no C++ compiler at CXX={}", chosen.front());
    chosen.front() = *program;
    return chosen;
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (const auto program = find_program(name)) return {*program};
  }
  throw Error("there is no C++ compiler in PATH");
}

}  // namespace kprof
