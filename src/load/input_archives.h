#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "core/diagnostics.h"
#include "load/input_files.h"
#include "parsers/input/unpacked_archive.h"

namespace kprof {

/// An archive among a command's files. It stays unpacked while any of its members is listed.
struct InputArchive {
  /// Throws FileError, without the file's name.
  explicit InputArchive(Input packed);

  Input file;
  UnpackedArchive unpacked;
};

/// Nothing for a file that cannot be read, or for a pipe that would lose by the look.
std::optional<ArchiveFormat> archive_format_of(const std::filesystem::path& file);

/// Leaves out each member that the same folder also holds unpacked.
void drop_unpacked_members(std::vector<Input>& files);

/// Of damage to the archives that these files came from, once for each.
std::vector<Warning> archive_warnings(std::span<const Input> files);

}  // namespace kprof
