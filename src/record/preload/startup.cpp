// What happens when libkprof.so is loaded. It happens in every process of the run, shells and compilers
// included, so it only reads and sets environment variables.

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"
#include "os/libraries.h"
#include "record/common/file_names.h"
#include "record/common/messages.h"
#include "record/common/settings.h"
#include "record/cupti/gpu_source.h"
#include "record/preload/session.h"
#include "record/torch/allocations.h"

namespace kprof::record {
namespace {

namespace fs = std::filesystem;

constexpr std::array injection_variables{"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"};

pid_t first_process = 0;  // of the run, if this is it or a fork of it

bool is_recorder(const fs::path& path, const fs::path& library) {
  return path.filename() == library.filename();
}

void refuse_other_tools(const fs::path& library) {
  for (const char* name : injection_variables) {
    const std::string_view tool = environment_value(name);
    if (!tool.empty() && !is_recorder(tool, library))
      throw Error("another profiler is attached through {}={}", name, tool);
  }
}

/// Paths are made absolute, because a child may start in another folder.
void pass_on_to_children(const fs::path& library, const Settings& settings) {
  set_environment(variable::output, settings.output);
  for (const char* name : injection_variables) set_environment(name, library);

  std::string preloads;
  for (const std::string& entry : split_list(environment_value("LD_PRELOAD"), ": "))
    preloads += (preloads.empty() ? "" : ":") + (is_recorder(entry, library) ? library.string() : entry);
  if (!preloads.empty() && !contains(library.native(), " ")) set_environment("LD_PRELOAD", preloads);

  const std::string hooks = support_folder(library) / "python";
  const std::string_view python_path = environment_value("PYTHONPATH");
  if (!python_path.starts_with(hooks))
    set_environment("PYTHONPATH", python_path.empty() ? hooks : fmt::format("{}:{}", hooks, python_path));
}

Nanoseconds start_of_run() {
  if (const auto start = parse_number<Nanoseconds>(environment_value(variable::run))) return *start;
  first_process = getpid();
  const Nanoseconds start = now();
  set_environment(variable::run, std::to_string(start));
  return start;
}

void count_signals(int signal) {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { the_session->count_signal(); };
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

/// nvcc links its runtime statically, but leaves a section for GPU code. Sections are named near a file's
/// end.
bool program_holds_gpu_code() {
  std::string tail(16 << 10, '\0');
  const int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (program < 0) return false;
  const off_t offset = std::max<off_t>(lseek(program, 0, SEEK_END) - std::ssize(tail), 0);
  const bool is_read = pread(program, tail.data(), tail.size(), offset) > 0;
  close(program);
  return is_read && contains(tail, ".nv_fatbin");
}

/// Without a driver CUDA never calls the recorder, so the end is the only time to tell.
bool cuda_lacked_a_driver() {
  return (loaded_library("libcudart") || program_holds_gpu_code()) && !loaded_library("libcuda.so") &&
         dlopen("libcuda.so.1", RTLD_LAZY) == nullptr;
}

bool can_be_written(const fs::path& file) {
  std::error_code missing;
  if (fs::exists(file, missing)) return fs::is_regular_file(file, missing) && access(file.c_str(), W_OK) == 0;
  return access((file.parent_path() / ".").c_str(), W_OK) == 0;
}

/// Where no file can be written, the lack of one proves nothing, and a child that tried has said so.
void warn_if_nothing_was_recorded(const fs::path& output) {
  if (!can_be_written(output) || stamp_of_recordings(output) != environment_value(variable::stamp)) return;
  const std::vector<fs::path> earlier = existing_recordings(output);
  warn(fmt::format(
      "no recording was made: the command ran no PyTorch op, NVTX range or CUDA launch that could be seen{}",
      earlier.empty() ? "" : fmt::format("; {} is from an earlier run", earlier.front().string())));
}

void at_exit() try {
  if (!the_session) return;
  if (exit_interrupted_recorder()) {
    the_session->abandon();
    return;
  }
  const bool speaks_for_the_run = the_session->is_under_way() || getpid() == first_process;
  if (speaks_for_the_run && !has_warned() && cuda_lacked_a_driver())
    warn("there is no NVIDIA driver (libcuda.so.1), so no GPU work was recorded");
  the_session->at_exit();
  const bool is_the_command = parse_number<pid_t>(environment_value(variable::command)) == getpid();
  if (is_the_command && !has_warned() && !the_session->has_started_writer())
    warn_if_nothing_was_recorded(the_session->settings().output);
} catch (const std::exception& error) {
  warn(error.what());
}

bool start_up() try {
  if (environment_value(variable::disable) == "1") return false;
  const fs::path library = fs::canonical(library_at(&first_process));
  refuse_other_tools(library);
  Settings settings = settings_from_environment();
  settings.output = fs::absolute(settings.output);
  pass_on_to_children(library, settings);

  the_session = new Session(settings, library, start_of_run());
  if (settings.signal != 0) count_signals(settings.signal);
  pthread_atfork([] { the_session->before_fork(); }, [] { the_session->after_fork_in_parent(); },
                 [] { the_session->after_fork_in_child(); });
  std::atexit(at_exit);
  if (settings.memory) watch_allocators(*the_session);
  return true;
} catch (const std::exception& error) {
  warn(fmt::format("{}; nothing is recorded", error.what()));
  set_environment(variable::disable, "1");  // so that no child says it again
  return false;
}

// A variable, and no constructor function, so that it comes after those of the headers.
const bool has_started = start_up();

}  // namespace

void finish_at_exit() {
  finish_gpu_source();
  at_exit();
}

}  // namespace kprof::record
