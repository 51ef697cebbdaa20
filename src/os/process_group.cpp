#include "os/process_group.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "os/files.h"

namespace kprof {

constexpr int cannot_run = 127;
constexpr int killed_by_signal = 128;

ProcessGroup::ProcessGroup(Command command, Setting setting) {
  const Descriptor input("/dev/null", O_RDONLY);
  const Descriptor output(setting.output, O_WRONLY | O_CREAT | O_APPEND);
  const Descriptor errors(setting.errors, O_WRONLY | O_CREAT | O_APPEND);
  const std::vector<char*> words = c_strings(command);
  const std::vector<char*> variables = c_strings(setting.environment);
  leader_ = fork();
  if (leader_ < 0) throw Error("cannot start a process: {}", system_message(errno));
  setpgid(leader_, leader_);
  if (leader_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input.number(), STDIN_FILENO);
  dup2(output.number(), STDOUT_FILENO);
  dup2(errors.number(), STDERR_FILENO);
  if (setting.folder.native() == "." || chdir(setting.folder.c_str()) == 0)
    execve(words[0], words.data(), variables.data());
  _exit(cannot_run);
}

ProcessGroup::~ProcessGroup() {
  kill(-leader_, SIGKILL);
  waitpid(leader_, nullptr, 0);
}

std::optional<int> ProcessGroup::poll() const { return status(WNOHANG); }

int ProcessGroup::wait() const { return status(0).value_or(cannot_run); }

// The leader is left unreaped, so that its id stays the group's.
std::optional<int> ProcessGroup::status(int options) const {
  siginfo_t ending{};
  if (TEMP_FAILURE_RETRY(waitid(P_PID, leader_, &ending, WEXITED | WNOWAIT | options)) != 0)
    return cannot_run;
  if (ending.si_pid == 0) return std::nullopt;
  return ending.si_status + (ending.si_code == CLD_EXITED ? 0 : killed_by_signal);
}

}  // namespace kprof
