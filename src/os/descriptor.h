#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "core/error.h"
#include "os/system_message.h"

namespace kprof {

/// An open file. Throws FileError, with the file's name.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ >= 0) return;
    const std::string reason = system_message(errno);
    throw FileError("cannot {} {}: {}", flags == O_RDONLY ? "read" : "write", path.string(), reason);
  }
  /// Takes what `open` returned. A failure is thrown without a name.
  explicit Descriptor(int number) : number_(number) {
    if (number_ < 0) throw FileError("{}", system_message(errno));
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

/// Empty if the file cannot be read.
std::string contents_of(const std::filesystem::path& path);

/// Throws FileError, without the file's name.
void write_all(int descriptor, std::string_view bytes);

}  // namespace kprof
