#include "os/descriptor.h"

#include <array>

namespace kprof {

std::string contents_of(const std::filesystem::path& path) try {
  const Descriptor file(path, O_RDONLY);
  std::string contents;
  std::array<char, 16 << 10> buffer{};
  while (const ssize_t count = read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) return {};
    if (count > 0) contents.append(buffer.data(), count);
  }
  return contents;
} catch (const FileError&) {
  return {};
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw FileError("{}", system_message(errno));
    if (count > 0) bytes.remove_prefix(count);
  }
}

}  // namespace kprof
