#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "core/diagnostics.h"
#include "os/guarded_folder.h"

namespace kprof {

enum class ArchiveFormat : std::uint8_t { tar, zip };

/// Judges a file's first bytes, once they are decompressed.
std::optional<ArchiveFormat> archive_format(std::string_view head);

/// The regular files of a tar or zip archive, in a temporary folder. No member can lie outside it, since no
/// symbolic link is made.
class UnpackedArchive {
 public:
  /// "-" is standard input. An archive that came out of `outer` counts against that one's limits.
  /// Throws FileError, without the file's name.
  explicit UnpackedArchive(const std::filesystem::path& path, const UnpackedArchive* outer = nullptr);

  /// The innermost folder that holds everything.
  const std::filesystem::path& folder() const { return top_; }

  /// What was damaged or left out.
  const Diagnostics& diagnostics() const { return diagnostics_; }

  /// What an archive and those inside it have come to.
  struct Usage {
    std::uint64_t packed_bytes = 0;
    std::uint64_t unpacked_bytes = 0;
    std::size_t members = 0;
  };

 private:
  int depth_;
  std::shared_ptr<Usage> usage_;
  GuardedFolder root_;
  std::filesystem::path top_;
  Diagnostics diagnostics_;
};

}  // namespace kprof
