#pragma once

#include <cstdint>
#include <filesystem>
#include <new>
#include <string>
#include <system_error>

#include "aggregate/source_sink.h"
#include "core/error.h"
#include "load/input_files.h"
#include "parsers/input/progress.h"

namespace kprof {

/// A file that cannot be read or analysed. Among several, it costs only a warning.
class UnreadableFile : public FileError {
 public:
  std::string cause;

  UnreadableFile(const std::filesystem::path& file, const char* why)
      : FileError("{}: {}", name_of_input(file), why), cause(why) {}
};

/// Puts the file's name into the errors of `read`.
template <typename Read>
auto naming_errors(const std::filesystem::path& file, Read read) try {
  return read();
} catch (const FileError& error) {
  throw UnreadableFile(file, error.what());
}

/// The message of `error`, with no temporary path for a member of an archive.
std::string as_shown(const FileError& error, const Input& file);

template <typename Read>
auto naming_errors(const Input& file, Read read) try {
  return read();
} catch (const FileError& error) {
  throw UnreadableFile(file.shown, as_shown(error, file).c_str());
}

[[noreturn]] void fail_for_memory(const std::filesystem::path& file, bool is_one_of_many);

/// If memory runs out during `work`, throws an Error that names the file and what to do.
auto naming_lack_of_memory(const std::filesystem::path& file, bool is_one_of_many, auto work) try {
  return work();
} catch (const std::bad_alloc&) {
  fail_for_memory(file, is_one_of_many);
} catch (const std::system_error& error) {
  if (error.code() != std::errc::resource_unavailable_try_again) throw;
  fail_for_memory(file, is_one_of_many);  // there is no room for a thread's stack
}

struct Reading {
  const Knowledge& knowledge;
  std::uint64_t memory_bytes;  ///< A smaller limit makes a recording's stretches shorter.
  unsigned threads;
  ReadProgress progress;
  std::vector<NumberRange> steps;  ///< A long recording may skip the others. Empty for all.
};

/// Reads and analyses a file: the one way from a file to its sources. Calls are numbered from 0 through all
/// of them. Throws UnreadableFile, and lets the sink's own errors pass.
void read_sources(const Input& file, const Reading& reading, const SourceSink& sink);

/// About how much memory that takes.
std::uint64_t memory_to_read(const std::filesystem::path& file);

}  // namespace kprof
