#include "record/torch/shim_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <memory>

#include "core/error.h"
#include "core/scratch_folder.h"
#include "os/child_process.h"
#include "os/code_cache.h"
#include "os/files.h"
#include "os/libraries.h"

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
  std::string identity =
      fmt::format("{} {} {} {}", libtorch.string(), fs::file_size(libtorch),
                  fs::last_write_time(libtorch).time_since_epoch().count(), head_of(libtorch));
  for (const char* file : {"shim.cpp", "shim_host.h", "op_encoder.h", "op_encoding.h"})
    identity += head_of(sources / file);
  return fmt::format("torch-shim-{}.so", fingerprint(identity));
}

/// Wheels, conda and distributions all keep PyTorch's headers in ../include or on the compiler's own path.
Command compile_command(const fs::path& libtorch, const fs::path& sources, const fs::path& output) {
  const fs::path libraries = libtorch.parent_path();
  const auto has = [library = dlopen(libtorch.c_str(), RTLD_LAZY | RTLD_NOLOAD)](const char* symbol) {
    return dlsym(library, symbol) != nullptr;
  };
  const bool has_new_string_abi = has("_ZN3c108demangleB5cxx11EPKc");
  Command command = find_compiler();
  command.insert(command.end(),
                 {"-std=c++2a", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fno-plt", "-fvisibility=hidden",
                  "-w", fmt::format("-D_GLIBCXX_USE_CXX11_ABI={:d}", has_new_string_abi),
                  "-I" + (libraries.parent_path() / "include").string(), sources / "shim.cpp", "-o", output,
                  libtorch, loaded_library("libc10.so").value_or(libraries / "libc10.so")});
  if (has("_ZNK4c10d12ProcessGroup12getGroupNameB5cxx11Ev") || has("_ZNK4c10d12ProcessGroup12getGroupNameEv"))
    command.emplace_back("-DKPROF_DISTRIBUTED");
  return command;
}

std::string first_complaint(const std::string& log) {
  const std::size_t error = log.find("error");
  const std::size_t start = error == std::string::npos ? 0 : log.rfind('\n', error) + 1;
  return log.substr(start, log.find('\n', start) - start);
}

/// Builds it in `scratch`. The log of a failure goes to `kept_log`, if that can be written.
fs::path build(const fs::path& libtorch, const fs::path& sources, const fs::path& scratch,
               const fs::path& kept_log) {
  fs::path shim = scratch / "torch-shim.so";
  const fs::path log = scratch / "log";
  const Command command = compile_command(libtorch, sources, shim);
  if (run_unnoticed(command, log)) return shim;
  std::error_code unwritable;
  if (fs::copy_file(log, kept_log, fs::copy_options::overwrite_existing, unwritable))
    throw Error("{} could not build the PyTorch shim (see {})", command.front(), kept_log.string());
  throw Error("{} could not build the PyTorch shim ({})", command.front(), first_complaint(contents_of(log)));
}

/// The ranks of a job all get here at once. One builds, and the others wait for it. Where there are no locks,
/// each builds its own.
std::unique_ptr<Descriptor> take_turn(const fs::path& cached) try {
  auto lock = std::make_unique<Descriptor>(fs::path(cached).replace_extension(".lock"), O_RDWR | O_CREAT);
  flock(lock->number(), LOCK_EX);
  return lock;
} catch (const FileError&) {
  return nullptr;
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
  const fs::path folder = try_code_folder("shims");
  const fs::path cached = folder.empty() ? folder : folder / name;
  if (read_sealed(cached)) return load(cached);
  const std::unique_ptr<Descriptor> turn = cached.empty() ? nullptr : take_turn(cached);
  if (read_sealed(cached)) return load(cached);

  // Where the cache is read-only, full or unsafe, it is built for this process alone.
  const ScratchFolder scratch;
  const fs::path log = turn ? fs::path(cached).replace_extension(".log") : fs::path();
  const fs::path built = build(real_libtorch, sources, scratch.path(), log);
  return load(turn && try_write_sealed(cached, contents_of(built)) ? cached : built);
}

}  // namespace kprof::record
