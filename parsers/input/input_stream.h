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

/// Decompresses gzip or zstd, and turns text whose byte order mark declares UTF-16 or UTF-32 into UTF-8.
InputStream decode_input(std::unique_ptr<ByteSource> source);

/// Opens and decodes a file, or standard input for "-".
InputStream open_input(const std::filesystem::path& path, const ReadProgress& progress = {});

/// Reads until `buffer` is full or the source ends, and returns the count.
std::size_t read_fully(ByteSource& source, std::span<char> buffer);

}  // namespace kprof
