#pragma once

#include <filesystem>
#include <ostream>
#include <string>

#include "aggregate/source_sink.h"

namespace kprof {

/// Writes an SQLite file that holds the traces of one file, and a view for each view of their report. Throws
/// FileError.
void write_database(const SourceFeed& feed, std::ostream& out);

/// The name of the file that an export was made from. Throws FileError.
std::string file_exported_to(const std::filesystem::path& database);

}  // namespace kprof
