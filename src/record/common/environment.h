#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kprof::record {

namespace variable {
inline constexpr const char* output = "KPROF_OUTPUT";
inline constexpr const char* disable = "KPROF_DISABLE";
inline constexpr const char* cupti = "KPROF_CUPTI";
inline constexpr const char* cache = "KPROF_CACHE_DIR";

// The recorder's notes to its own child processes.
inline constexpr const char* run = "KPROF_INTERNAL_RUN";          ///< When the first process started.
inline constexpr const char* command = "KPROF_INTERNAL_COMMAND";  ///< The pid that `kprof record` became.
inline constexpr const char* stamp = "KPROF_INTERNAL_STAMP";      ///< Of the recordings before the command.
}  // namespace variable

// These two go around getenv and setenv, which bash replaces with versions that do not work before main().

/// Empty when unset.
std::string_view environment_value(std::string_view name);
void set_environment(const char* name, const std::string& value);

/// The environment for a helper program, which must not be recorded in its turn.
std::vector<std::string> environment_without_recorder();

/// The non-empty parts of a list such as PATH.
std::vector<std::string> split_list(std::string_view list, std::string_view separators = ":");

/// This process's place in a distributed job.
struct Rank {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
};

/// As torchrun, Open MPI, MPICH or srun tell it.
std::optional<Rank> rank_from_environment();

}  // namespace kprof::record
