// Preloaded, it makes the calls that change files in $FAULT_FOLDER go wrong, from number $FAULT_AT on:
// FAULT=kill ends the process there, and FAULT=full gives ENOSPC. It then says "fault injected".
// With FAULT_PLAIN_FOLDER=1 there are no nameless files, as on NFS; with 2, no hard links either.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment
std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}
// NOLINTEND(concurrency-mt-unsafe)

long number(const char* name) {
  return setting(name).empty() ? 0 : std::strtol(setting(name).begin(), nullptr, 10);
}

bool is_watched(std::string_view path) { return path.starts_with(setting("FAULT_FOLDER")); }

bool is_watched(int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 4096> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return readlink(link.data(), path.data(), path.size() - 1) > 0 && is_watched(path.data());
}

enum class Space : bool { not_needed, needed };

template <typename File, typename... Arguments>
long call(File file, Space space, long function, Arguments... arguments) {
  static std::atomic<long> calls = 0;
  const bool kills = setting("FAULT") == "kill";
  if (number("FAULT_AT") == 0 || !is_watched(file) || (!kills && space == Space::not_needed))
    return syscall(function, arguments...);
  const long position = ++calls - number("FAULT_AT");
  if (position < 0) return syscall(function, arguments...);
  constexpr std::string_view note = "fault injected\n";
  if (position == 0) syscall(SYS_write, STDERR_FILENO, note.data(), note.size());
  if (kills) kill(getpid(), SIGKILL);
  errno = ENOSPC;
  return -1;
}

int refuse(int error) {
  errno = error;
  return -1;
}

}  // namespace

// Each has the name of libc's function only for the linker, so that it need not match libc's declaration.
extern "C" {
long faulty_write(int file, const void* data, std::size_t size) asm("write");
long faulty_pwrite(int file, const void* data, std::size_t size, off_t offset) asm("pwrite64");
long faulty_fsync(int file) asm("fsync");
long faulty_fdatasync(int file) asm("fdatasync");
long faulty_unlink(const char* path) asm("unlink");
long faulty_rename(const char* from, const char* to) asm("rename");
long faulty_linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) asm("linkat");
long faulty_open(const char* path, int flags, mode_t mode) asm("open");
}

long faulty_write(int file, const void* data, std::size_t size) {
  return call(file, Space::needed, SYS_write, file, data, size);
}
long faulty_pwrite(int file, const void* data, std::size_t size, off_t offset) {
  return call(file, Space::needed, SYS_pwrite64, file, data, size, offset);
}
long faulty_fsync(int file) { return call(file, Space::needed, SYS_fsync, file); }
long faulty_fdatasync(int file) { return call(file, Space::needed, SYS_fdatasync, file); }
long faulty_unlink(const char* path) {
  return call(path, Space::not_needed, SYS_unlinkat, AT_FDCWD, path, 0);
}
long faulty_rename(const char* from, const char* to) {
  return call(to, Space::not_needed, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
long faulty_linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  if (number("FAULT_PLAIN_FOLDER") == 2) return refuse(EPERM);
  return call(to, Space::not_needed, SYS_linkat, from_folder, from, to_folder, to, flags);
}
long faulty_open(const char* path, int flags, mode_t mode) {
  if (number("FAULT_PLAIN_FOLDER") > 0 && (flags & O_TMPFILE) == O_TMPFILE) return refuse(EOPNOTSUPP);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
