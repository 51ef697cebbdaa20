#pragma once

#include <cstdint>
#include <optional>

#include "os/environment.h"

namespace kprof::record {

namespace variable {
inline constexpr const char* output = "KPROF_OUTPUT";
inline constexpr const char* disable = "KPROF_DISABLE";
inline constexpr const char* cupti = "KPROF_CUPTI";

// The recorder's notes to its own child processes.
inline constexpr const char* run = "KPROF_INTERNAL_RUN";          ///< When the first process started.
inline constexpr const char* command = "KPROF_INTERNAL_COMMAND";  ///< The pid that `kprof record` became.
inline constexpr const char* stamp = "KPROF_INTERNAL_STAMP";      ///< Of the recordings before the command.
}  // namespace variable

/// This process's place in a distributed job.
struct Rank {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
};

/// As torchrun, Open MPI, MPICH or srun tell it.
std::optional<Rank> rank_from_environment();

}  // namespace kprof::record
