#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "parsers/input/byte_source.h"
#include "parsers/input/progress.h"

namespace kprof {

/// A source whose first bytes can be looked at before they are read.
class InputStream final : public ByteSource {
 public:
  explicit InputStream(std::unique_ptr<ByteSource> source);

  /// The first 64 KiB, or all that there is.
  std::string_view head() const { return head_; }

  std::size_t read(std::span<char> buffer) override;
  std::string_view fault() const override { return source_->fault(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string head_;
  std::size_t head_delivered_ = 0;
};

/// Decompresses gzip, zstd, xz or bzip2, and turns text whose byte order mark declares UTF-16 or UTF-32 into
/// UTF-8.
InputStream decode_input(std::unique_ptr<ByteSource> source);

/// Opens and decodes a file, or standard input for "-".
InputStream open_input(const std::filesystem::path& path, const ReadProgress& progress = {});

/// The same for what is no text: it only decompresses.
InputStream open_unpacked(const std::filesystem::path& path, const ReadProgress& progress = {});

/// The head that `open_unpacked` gives. A pipe that stays open, as standard input does, loses nothing by it.
std::string peek_unpacked(const std::filesystem::path& path);

/// Throws FileError.
void save_as(ByteSource& source, const std::filesystem::path& temporary_file);

/// Reads until `buffer` is full or the source ends, and returns the count.
std::size_t read_fully(ByteSource& source, std::span<char> buffer);

}  // namespace kprof
