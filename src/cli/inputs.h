#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "reports/launch_ref.h"

namespace kprof {

/// The files that the paths name: a folder stands for the files in and below it, hidden ones aside, with
/// rank2 before rank10. A file that is named twice is listed once.
std::vector<std::filesystem::path> list_files(const std::vector<std::string>& paths);

/// Prints it on standard error.
void warn(const Warning& warning);

/// Analyses the files one at a time and hands each to `use`. Warnings go to standard error, and are returned.
/// A file that cannot be read is one of them, unless no file can: then this throws FileError.
std::vector<Warning> analyse_files(const std::vector<std::filesystem::path>& files,
                                   const Knowledge& knowledge,
                                   const std::function<void(std::unique_ptr<const Source>)>& use);

}  // namespace kprof
