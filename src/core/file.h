#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace kprof {

/// The system's words for the current `errno`.
std::string last_system_error();

/// A file open for reading, or standard input for "-". Faults throw FileError, without the file's name.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  /// Fills as much of `buffer` as is at hand. Returns 0 only at the end.
  std::size_t read(std::span<char> buffer);

  std::uint64_t position() const { return position_; }
  /// Nothing for a pipe.
  std::optional<std::uint64_t> size() const { return size_; }

 private:
  int descriptor_;
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> size_;
};

/// The whole of a small file that a user wrote, as plain UTF-8. Throws FileError, with the file's name.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace kprof
