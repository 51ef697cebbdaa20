#pragma once

#include <filesystem>
#include <ostream>

#include "aggregate/digest.h"

// A summary is a stored digest: a line with the format's version, and then JSON in a zstd frame.

namespace kprof {

/// All that any report or diff can ask of a digest.
Needs summary_file_needs();

/// The digest was made with those needs.
void write_summary_file(const Digest& digest, std::ostream& out);

bool is_summary_file(const std::filesystem::path& path);

/// Throws FileError, without the file's name, if it is damaged or of a later version.
Digest read_summary_file(const std::filesystem::path& path);

}  // namespace kprof
