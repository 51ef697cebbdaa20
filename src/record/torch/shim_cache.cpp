#include "record/torch/shim_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/error.h"
#include "core/scratch_folder.h"
#include "os/child_process.h"
#include "os/descriptor.h"
#include "os/environment.h"
#include "os/libraries.h"
#include "record/common/clock.h"

namespace kprof::record {
namespace {

namespace fs = std::filesystem;

std::string head_of(const fs::path& path) {
  std::string head(64 << 10, '\0');
  head.resize(std::max<ssize_t>(0, read(Descriptor(path, O_RDONLY).number(), head.data(), head.size())));
  return head;
}

/// A shim for one PyTorch loads under another and then crashes. So its name covers the very file that it was
/// built for, whose first pages hold the build id, and the shim's own source.
std::string shim_name(const fs::path& libtorch, const fs::path& sources) {
  const std::string identity =
      fmt::format("{} {} {} {}{}{}", libtorch.string(), fs::file_size(libtorch),
                  fs::last_write_time(libtorch).time_since_epoch().count(), head_of(libtorch),
                  head_of(sources / "shim.cpp"), head_of(sources / "shim_host.h"));
  return fmt::format("torch-shim-{:016x}.so", std::hash<std::string>()(identity));
}

/// Wheels, conda and distributions all keep PyTorch's headers in ../include or on the compiler's own path.
Command compile_command(const fs::path& libtorch, const fs::path& sources, const fs::path& output) {
  const fs::path libraries = libtorch.parent_path();
  const bool has_new_string_abi =
      dlsym(dlopen(libtorch.c_str(), RTLD_LAZY | RTLD_NOLOAD), "_ZN3c108demangleB5cxx11EPKc") != nullptr;
  Command command = find_compiler();
  command.insert(command.end(),
                 {"-std=c++2a", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden", "-w",
                  fmt::format("-D_GLIBCXX_USE_CXX11_ABI={:d}", has_new_string_abi),
                  "-I" + (libraries.parent_path() / "include").string(), sources / "shim.cpp", "-o", output,
                  libtorch, loaded_library("libc10.so").value_or(libraries / "libc10.so")});
  return command;
}

/// The ranks of a job all get here at once. One builds, and the others wait for it.
void build(const fs::path& shim, const fs::path& libtorch, const fs::path& sources) {
  const fs::path draft = fmt::format("{}.{}-{}", shim.string(), getpid(), now());
  const fs::path log = fs::path(shim).replace_extension(".log");
  const Command command = compile_command(libtorch, sources, draft);
  const Descriptor lock(fs::path(shim).replace_extension(".lock"), O_RDWR | O_CREAT);
  flock(lock.number(), LOCK_EX);  // where there are no locks, the rename still keeps the shim whole
  if (fs::exists(shim)) return;
  if (!run_unnoticed(command, log))
    throw Error("{} could not build the PyTorch shim (see {})", command.front(), log.string());
  fs::rename(draft, shim);
}

void* load(const fs::path& shim) {
  void* library = dlopen(shim.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Error("the PyTorch shim does not load: {}", loader_error());
  return library;
}

}  // namespace

void* load_shim(const fs::path& libtorch, const fs::path& sources) {
  const fs::path real_libtorch = fs::canonical(libtorch);
  const std::string name = shim_name(real_libtorch, sources);
  const fs::path cache = cache_folder();
  std::error_code unusable;
  if (!cache.empty() && fs::exists(cache / name, unusable)) return load(cache / name);
  if (fs::create_directories(cache, unusable); access(cache.c_str(), W_OK) == 0) {
    build(cache / name, real_libtorch, sources);
    return load(cache / name);
  }

  // With nowhere to keep it, as in a container with a read-only home, it is built for this process alone.
  const ScratchFolder scratch;
  build(scratch.path() / name, real_libtorch, sources);
  return load(scratch.path() / name);
}

}  // namespace kprof::record
