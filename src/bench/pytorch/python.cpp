#include "bench/pytorch/python.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "bench/vendors/vendors.h"
#include "bench/worker.h"
#include "core/file.h"
#include "core/scratch_folder.h"
#include "core/text.h"
#include "os/environment.h"
#include "os/files.h"

namespace kprof::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* remedy = "install it, or set KPROF_PYTHON to a Python that has it";

/// The first argument is the folder of the package, and the second the module.
constexpr const char* starter =
    "import runpy, sys; sys.path[0] = sys.argv.pop(1); runpy.run_module(sys.argv.pop(1), "
    "run_name='__main__')";

std::string python_name() {
  const std::string_view chosen = environment_value("KPROF_PYTHON");
  return std::string(chosen.empty() ? "python3" : chosen);
}

void write_package(const fs::path& folder) {
  const std::initializer_list<std::pair<const char*, std::string_view>> files{
#include "python_package.inc"
  };
  fs::create_directory(folder);
  for (const auto& [name, text] : files) {
    if (!(std::ofstream(folder / name) << text << std::flush))
      throw FileError("cannot write to {} (see TMPDIR): {}", folder.string(), last_system_error());
  }
}

/// A program in a process group of its own, so that Ctrl-C is kprof's to handle and no compiler outlives it.
class ProcessGroup {
 public:
  ProcessGroup(Command command, const fs::path& log) {
    std::vector<std::string> environment = environment_without_recorder();
    std::erase_if(environment, [](const std::string& each) { return each.starts_with("KPROF="); });
    environment.push_back("KPROF=" + fs::read_symlink("/proc/self/exe").string());
    const Descriptor input("/dev/null", O_RDONLY);
    const Descriptor output(log, O_WRONLY | O_CREAT);
    const std::vector<char*> words = c_strings(command);
    const std::vector<char*> variables = c_strings(environment);
    leader_ = fork();
    if (leader_ < 0) throw Error("cannot start a process: {}", last_system_error());
    setpgid(leader_, leader_);
    if (leader_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input.number(), STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output.number(), stream);
    execve(words[0], words.data(), variables.data());
    _exit(127);
  }
  ~ProcessGroup() {
    kill(-leader_, SIGKILL);
    waitpid(leader_, nullptr, 0);
  }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  /// Whether it succeeded. The leader is left unreaped, so that its id stays the group's.
  bool wait(double seconds) const {
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    for (siginfo_t ending{};; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      if (waitid(P_PID, leader_, &ending, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
      if (ending.si_pid != 0) return ending.si_code == CLD_EXITED && ending.si_status == 0;
      check_interruption();
      if (std::chrono::steady_clock::now() > end) throw Error("Python gave no result in {:.0f} s", seconds);
    }
  }

 private:
  pid_t leader_ = 0;
};

fs::path python_program() {
  if (const auto found = find_program(python_name())) return *found;
  throw Unsupported("PyTorch was not raced, as there is no {}; {}", python_name(), remedy);
}

}  // namespace

void check_pytorch() {
  const ScratchFolder scratch;
  const char* finder =
      "import importlib.util, sys; del sys.path[0]; sys.exit(not importlib.util.find_spec('torch'))";
  if (!ProcessGroup({python_program(), "-c", finder}, scratch.path() / "log").wait(60))
    throw Unsupported("PyTorch was not raced, as {} lacks it; {}", python_name(), remedy);
}

void run_python(const std::string& module, const Command& arguments, const fs::path& folder, double seconds) {
  write_package(folder / "kprof");
  Command command{python_program(), "-c", starter, folder, module};
  append(command, arguments);
  if (ProcessGroup(command, folder / "log").wait(seconds)) return;
  const std::string log = contents_of(folder / "log");
  const std::vector<std::string_view> lines = split(log, '\n');
  throw Error("{} failed: {}", python_name(), lines.empty() ? "it crashed" : lines.back());
}

}  // namespace kprof::bench
