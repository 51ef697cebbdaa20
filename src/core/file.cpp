#include "core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "core/encoding.h"
#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

/// Editors add byte order marks, which `cat` leaves in mid-file, and web pages add spaces that do not break.
std::string without_invisibles(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    if (consume_prefix(text, "\u00A0")) {
      plain += ' ';
    } else if (!consume_prefix(text, utf8_byte_order_mark)) {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

}  // namespace

std::string last_system_error() { return std::generic_category().message(errno); }

InputFile::InputFile(const std::filesystem::path& path)
    : descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw FileError("cannot open it: {}", last_system_error());
  struct stat status{};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

std::size_t InputFile::read(std::span<char> buffer) {
  while (true) {
    const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count >= 0) {
      position_ += count;
      return count;
    }
    if (errno != EINTR) throw FileError("cannot read it: {}", last_system_error());
  }
}

bool InputFile::read_beyond(std::string& content, std::size_t size) {
  for (std::array<char, 64 << 10> buffer{}; content.size() <= size;) {
    const std::size_t count = read(buffer);
    if (count == 0) return false;
    content.append(buffer.data(), count);
  }
  return true;
}

std::string head_of(const std::filesystem::path& path) {
  std::error_code missing;
  if (path == "-" || !is_regular_file(path, missing)) return {};
  std::string head(4096, '\0');
  head.resize(InputFile(path).read(head));
  return head;
}

std::string read_text_file(const std::filesystem::path& path) try {
  constexpr std::size_t max_mib = 16;
  std::string text;
  if (InputFile(path).read_beyond(text, max_mib << 20))
    throw FileError("it is larger than the limit of {} MiB", max_mib);
  if (const char* encoding = declared_encoding(text)) text = Utf8Converter(encoding).convert(text);
  if (text.find('\0') < 2) throw FileError("this is not UTF-8 text; save the file as UTF-8");
  return without_invisibles(text);
} catch (const FileError& error) {
  throw FileError("{}: {}", path.string(), error.what());
}

}  // namespace kprof
