#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/in_parallel.h"
#include "reports/digest.h"

namespace kprof {

/// The files that the paths name: a folder stands for the files in and below it, hidden ones aside, with
/// rank2 before rank10. A file that is named twice is listed once.
std::vector<std::filesystem::path> list_files(const std::vector<std::string>& paths);

/// Prints it on standard error.
void warn(const Warning& warning);

/// The name that messages and reports use.
std::string name_of_input(const std::filesystem::path& file);

// These two read several files at once, but their results are those of reading one after another. Warnings go
// to standard error, and are returned. A file that cannot be read is one of them, unless no file can: then
// they throw FileError.

/// Hands each file's analysis to `use`, in order.
std::vector<Warning> analyse_files(const std::vector<std::filesystem::path>& files,
                                   const Knowledge& knowledge,
                                   const std::function<void(std::unique_ptr<const Source>)>& use,
                                   const ReadLimits& limits = {});

/// Merges each file's digest into `digest`. A file may be a stored summary.
std::vector<Warning> digest_files(const std::vector<std::filesystem::path>& files, const Knowledge& knowledge,
                                  const Needs& needs, Digest& digest, const ReadLimits& limits = {});

}  // namespace kprof
