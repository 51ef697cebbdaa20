#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

// rocprofv3 names a process's files by one prefix: 908_kernel_trace.csv, 908_agent_info.csv, 908_results.db.

namespace kprof {

/// The path of another table of a kernel trace's run, such as "agent_info". It is compressed alike. Nothing
/// if the kernel trace was renamed.
std::optional<std::filesystem::path> table_beside(const std::filesystem::path& kernel_trace,
                                                  std::string_view table);

/// The paths of the files that come with a trace of this name, and are no traces by themselves.
std::vector<std::filesystem::path> companions_of(const std::filesystem::path& trace);

bool is_kernel_trace_csv(const std::filesystem::path& file);

/// Are they named as one process's trace in two formats?
bool are_named_as_one_run(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace kprof
