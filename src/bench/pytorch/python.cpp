#include "bench/pytorch/python.h"

#include <chrono>
#include <fstream>
#include <thread>

#include "bench/vendors/vendors.h"
#include "bench/worker.h"
#include "core/file.h"
#include "core/scratch_folder.h"
#include "core/text.h"
#include "os/environment.h"
#include "os/files.h"
#include "os/process_group.h"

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

/// Whether it succeeded.
bool run_program(const Command& command, const fs::path& log, double seconds) {
  std::vector<std::string> environment = environment_without_recorder();
  std::erase_if(environment, [](const std::string& each) { return each.starts_with("KPROF="); });
  environment.push_back("KPROF=" + fs::read_symlink("/proc/self/exe").string());
  const ProcessGroup program(command, {environment, log});
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (const std::optional<int> status = program.poll()) return status == 0;
    check_interruption();
    if (std::chrono::steady_clock::now() > end) throw Error("Python gave no result in {:.0f} s", seconds);
  }
}

fs::path python_program() {
  if (const auto found = find_program(python_name())) return *found;
  throw Unsupported("PyTorch was not raced, as there is no {}; {}", python_name(), remedy);
}

}  // namespace

void check_pytorch() {
  const ScratchFolder scratch;
  const char* finder =
      "import importlib.util, sys; del sys.path[0]; sys.exit(not importlib.util.find_spec('torch'))";
  if (!run_program({python_program(), "-c", finder}, scratch.path() / "log", 60))
    throw Unsupported("PyTorch was not raced, as {} lacks it; {}", python_name(), remedy);
}

void run_python(const std::string& module, const Command& arguments, const fs::path& folder, double seconds) {
  write_package(folder / "kprof");
  Command command{python_program(), "-c", starter, folder, module};
  append(command, arguments);
  if (run_program(command, folder / "log", seconds)) return;
  const std::string log = contents_of(folder / "log");
  const std::vector<std::string_view> lines = split(log, '\n');
  throw Error("{} failed: {}", python_name(), lines.empty() ? "it crashed" : lines.back());
}

}  // namespace kprof::bench
