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

  /// Reads on until `content` is longer than `size`, and says whether it is.
  bool read_beyond(std::string& content, std::size_t size);

  std::uint64_t position() const { return position_; }
  /// Nothing for a pipe.
  std::optional<std::uint64_t> size() const { return size_; }

 private:
  int descriptor_;
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> size_;
};

/// The first 4 KiB of a regular file. Empty for anything else, so a pipe loses nothing. Throws FileError.
std::string head_of(const std::filesystem::path& path);

/// The whole of a small file that a user wrote, as plain UTF-8. Throws FileError, with the file's name.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace kprof
