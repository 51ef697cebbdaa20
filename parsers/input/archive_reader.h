#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "parsers/input/byte_source.h"

struct archive;
struct archive_entry;

namespace kprof {

// The faults of compressed data.
inline constexpr std::string_view ends_early = "the compressed data ends early";
inline constexpr std::string_view fails_to_decode =
    "the compressed data fails to decode or fails its checksum";

/// One pass of libarchive over a file. Damage is told by results; only the source's own errors are thrown.
class ArchiveReader {
 public:
  enum class Kind : std::uint8_t {
    tar_or_zip,
    xz_or_bzip2,  ///< The whole content is the one member.
  };
  enum class Step : std::uint8_t { member, damaged_header, end, broken };

  /// `source` must outlive this.
  ArchiveReader(ByteSource& source, Kind kind);
  /// A zip archive is best read from its directory, which is at its end.
  explicit ArchiveReader(const std::filesystem::path& zip);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  Step next();
  archive_entry* member() const { return member_; }

  /// The member's next bytes: 0 at its end, and negative if it is damaged.
  std::int64_t read(std::span<char> buffer);

  /// Whether the damage leaves nothing more to read.
  bool is_broken() const { return is_broken_; }
  /// libarchive's words for the last damage.
  std::string fault() const;
  std::uint64_t bytes_consumed() const;

 private:
  explicit ArchiveReader(Kind kind);

  /// How far the member has been read.
  struct Content {
    std::int64_t position = 0;
    std::int64_t offset = 0;  ///< Of the latest block.
    std::string_view block;   ///< What is left of it.
    int result = 0;
  };

  archive* archive_;
  archive_entry* member_ = nullptr;
  Content content_;
  bool is_broken_ = false;
  ByteSource* source_ = nullptr;
  std::vector<char> buffer_;
  std::exception_ptr source_error_;  // which must not unwind through C
};

bool is_xz_or_bzip2(std::string_view head);

/// Decodes xz or bzip2. Damage ends the stream with a fault. Reading throws FileError past the limit of
/// expansion.
std::unique_ptr<ByteSource> decode_xz_or_bzip2(std::unique_ptr<ByteSource> source);

}  // namespace kprof
