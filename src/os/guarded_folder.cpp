#include "os/guarded_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <string_view>

#include "os/blocked_signals.h"
#include "os/environment.h"
#include "os/process_group.h"

namespace kprof {
namespace {

// A handler may take this lock, because whoever else holds it has signals blocked and allocates nothing.
constinit std::mutex list_mutex;
constinit GuardedFolder* first_folder = nullptr;

/// Unlike the standard library's, it is safe in a signal handler.
void remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") remove_tree(folder, entry->d_name);
      offset += entry->d_reclen;
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_folders_and_end(int signal) {
  GuardedFolder::remove_all();
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);  // a container's first process survives its own signal
}

/// A signal that is ignored, as under nohup, or that has a handler does not end the program.
void guard_against_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_folders_and_end;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

GuardedFolder::GuardedFolder() {
  const BlockedSignals blocked;
  guard_against_signals();
  const std::scoped_lock lock(list_mutex);
  next_ = std::exchange(first_folder, this);
}

GuardedFolder::~GuardedFolder() {
  remove_tree(AT_FDCWD, path().c_str());  // while it is still guarded
  const BlockedSignals blocked;
  const std::scoped_lock lock(list_mutex);
  GuardedFolder** link = &first_folder;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

int GuardedFolder::run(Command command, const std::filesystem::path& output,
                       const std::filesystem::path& errors) {
  std::vector<std::string> environment = environment_without_recorder();
  std::erase_if(environment, [](const std::string& each) { return each.starts_with("TMPDIR="); });
  environment.push_back("TMPDIR=" + absolute(path()).string());
  const ProcessGroup program(std::move(command), {environment, path() / output, path() / errors, path()});
  running_ = program.id();
  const int status = program.wait();
  running_ = 0;
  return status;
}

void GuardedFolder::remove_all() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  list_mutex.lock();
  for (const GuardedFolder* folder = first_folder; folder; folder = folder->next_) {
    if (const pid_t group = folder->running_; group > 0 && kill(-group, SIGKILL) == 0)
      waitpid(group, nullptr, 0);
    constexpr int attempts = 10;  // another thread may still be adding files
    for (int i = 0; i < attempts; ++i) remove_tree(AT_FDCWD, folder->path().c_str());
  }
}

}  // namespace kprof
