#include "gen/run/compilers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <memory>

#include "core/file.h"
#include "core/text.h"
#include "gen/run/cache.h"
#include "os/child_process.h"
#include "os/vendor_library.h"

namespace kprof::gen {
namespace {

namespace fs = std::filesystem;

/// Its few functions are declared here, so that a build without CUDA's headers can use it. They return 0.
struct Nvrtc {
  using Program = void*;

  /// NVRTC opens its other half by name alone, which fails off the loader's path unless that is loaded.
  Nvrtc() {
    check("Version", &version.major, &version.minor);
    const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", version.major, version.minor);
    dlopen((fs::canonical(library.path()).parent_path() / builtins).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }

  template <typename... Arguments>
  int call(const std::string& name, Arguments... arguments) const {
    return library.require<int(Arguments...)>(("nvrtc" + name).c_str())(arguments...);
  }

  void check(const std::string& name, auto... arguments) const {
    if (const int status = call(name, arguments...); status != 0)
      throw Error("nvrtc{} failed: {}", name, describe(status));
  }

  const char* describe(int status) const {
    return library.require<const char*(int)>("nvrtcGetErrorString")(status);
  }

  std::string result(Program program, const std::string& kind) const {
    std::size_t size = 0;
    check(fmt::format("Get{}Size", kind), program, &size);
    std::string bytes(size, '\0');
    if (size > 0) check("Get" + kind, program, bytes.data());
    if (kind != "CUBIN" && size > 0) bytes.pop_back();  // a text's null
    return bytes;
  }

  VendorLibrary library = load_cuda_library("NVRTC", "nvrtc", "KPROF_NVRTC", "nvidia-cuda-nvrtc");
  NvrtcVersion version{.path = library.path()};
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

Command host_compiler() try { return find_compiler(); } catch (const Error& error) {
  throw MissingTool(error.what(), "Install one with: apt install g++");
}

std::string first_error(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    if (contains(line, "error")) return std::string(line);
  }
  return std::string(trim(log.substr(0, 1000)));
}

void write_file(const fs::path& path, const std::string& contents) {
  if (!(std::ofstream(path, std::ios::binary) << contents << std::flush))
    throw FileError("cannot write {} (see TMPDIR): {}", path.string(), last_system_error());
}

/// ptxas has a line for each function: "8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads".
int spill_stores_in(std::string_view log) {
  int bytes = 0;
  for (std::string_view part : split(log, ',')) {
    if (consume_suffix(part, " bytes spill stores")) bytes += parse_number<int>(trim(part)).value_or(0);
  }
  return bytes;
}

/// A line with the bytes that are spilled, and then the cubin.
std::string cached_entry(const std::string& source, const Target& target) {
  const std::string recipe =
      fmt::format("spills and cubin\n{}\n{}\n{}", compiler_identity(target), target.name(), source);
  return read_cached_file(cached_file(recipe, [&](const fs::path& output) {
    const CudaBinary binary = compile_for_gpu(source, target);
    write_file(output, fmt::format("{}\n{}", spill_stores_in(binary.log), binary.cubin));
  }));
}

}  // namespace

fs::path compile_for_host(const std::string& source, const std::vector<std::string>& flags) {
  Command command = host_compiler();
  command.insert(command.end(), flags.begin(), flags.end());
  const std::string recipe =
      fmt::format("{}\n{}\n{}", compiler_identity({}), fmt::join(command, " "), source);
  return cached_file(recipe, [&](const fs::path& output) {
    const fs::path file = output.parent_path() / "kernel.cpp";
    const fs::path log = output.parent_path() / "log";
    write_file(file, source);
    command.insert(command.end(), {"-w", "-pipe", "-shared", "-fPIC", file, "-o", output});
    if (run_unnoticed(command, log)) return;
    const std::string words = read_text_file(log);
    if (contains(words, "-lomp") || contains(words, "-lgomp"))
      throw MissingTool(command.front() + " has no OpenMP library", "Install libomp-dev, or set CXX=g++");
    throw Error("{} could not compile the kernel: {}", command.front(), first_error(words));
  });
}

void* load_function(const fs::path& library, const std::string& name) {
  // It is never unloaded: OpenMP's threads would be left without their code.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = handle ? dlsym(handle, name.c_str()) : nullptr;
  if (!function) throw Error("the compiled kernel does not load (see KPROF_CACHE_DIR): {}", loader_error());
  return function;
}

CudaBinary compile_for_gpu(const std::string& source, const Target& target) {
  const Nvrtc& api = nvrtc();
  Nvrtc::Program program = nullptr;
  const char* const* no_headers = nullptr;
  api.check("CreateProgram", &program, source.c_str(), +"kernel.cu", 0, no_headers, no_headers);
  const std::shared_ptr<void> destroy(nullptr, [&](void*) { api.call("DestroyProgram", &program); });

  const std::string architecture = "--gpu-architecture=" + target.name();
  std::vector options{architecture.c_str(), "--std=c++17", "--device-as-default-execution-space",
                      "--ptxas-options=-v", "-w"};
  // NVRTC's own cache starts the driver, which forked workers then cannot use. It also hides what ptxas says.
  if (std::pair(api.version.major, api.version.minor) >= std::pair(12, 9)) options.push_back("--no-cache");
  const int status = api.call("CompileProgram", program, static_cast<int>(options.size()), options.data());
  std::string log = api.result(program, "ProgramLog");
  if (status != 0) {
    throw Error("NVRTC {}.{} could not compile the kernel for {}: {}", api.version.major, api.version.minor,
                target.name(), log.empty() ? api.describe(status) : first_error(log));
  }
  return {api.result(program, "CUBIN"), api.result(program, "PTX"), std::move(log)};
}

NvrtcVersion nvrtc_version() { return nvrtc().version; }

std::string cached_cubin(const std::string& source, const Target& target) {
  const std::string entry = cached_entry(source, target);
  return entry.substr(entry.find('\n') + 1);
}

int spilled_bytes(const std::string& source, const Target& target) {
  const std::string entry = cached_entry(source, target);
  return parse_number<int>(entry.substr(0, entry.find('\n'))).value();
}

std::string compiler_identity(const Target& target) {
  const fs::path path =
      fs::canonical(target.is_gpu() ? nvrtc().library.path() : fs::path(host_compiler().front()));
  return fmt::format("{} {} {}", path.string(), fs::file_size(path),
                     fs::last_write_time(path).time_since_epoch().count());
}

}  // namespace kprof::gen
