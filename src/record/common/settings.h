#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "os/environment.h"
#include "record/common/clock.h"

namespace kprof::record {

namespace variable {
inline constexpr const char* output = "KPROF_OUTPUT";
inline constexpr const char* disable = "KPROF_DISABLE";
inline constexpr const char* cupti = "KPROF_CUPTI";

// The recorder's notes to its own child processes.
inline constexpr const char* run = "KPROF_INTERNAL_RUN";          ///< When the first process started.
inline constexpr const char* command = "KPROF_INTERNAL_COMMAND";  ///< The pid that `kprof record` became.
inline constexpr const char* stamp = "KPROF_INTERNAL_STAMP";      ///< Of the recordings before the command.
inline constexpr const char* wheels =
    "KPROF_INTERNAL_WHEELS";  ///< Where this Python keeps CUPTI, if it does.
}  // namespace variable

/// This process's place in a distributed job.
struct Rank {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
};

/// As torchrun, Open MPI, MPICH or srun tell it.
std::optional<Rank> rank_from_environment();

/// Both ends are included.
struct StepRange {
  std::int64_t first = 0;
  std::int64_t last = INT64_MAX;
};

/// What the user asked of the recorder.
struct Settings {
  std::filesystem::path output = "kprof.sqlite";
  bool force = false;
  std::optional<StepRange> steps;
  Nanoseconds delay = 0;
  std::optional<Nanoseconds> duration;
  int signal = 0;
  bool cuda_profiler_api = false;
  std::int64_t max_bytes = std::int64_t{4} << 30;  ///< Zero for no limit.
  bool source_lines = false;
  bool memory = false;

  bool has_window() const { return steps || delay > 0 || duration || signal != 0 || cuda_profiler_api; }
};

/// One setting, which is both a flag of `kprof record` and an environment variable.
struct Option {
  std::string_view flag;
  const char* variable;
  std::string_view value_name;  ///< Empty for a switch.
  std::string_view help;
  /// Throws UsageError, saying what a valid value looks like.
  void (*apply)(Settings&, std::string_view value);
};

std::span<const Option> options();

/// Throws UsageError, naming the variable at fault.
Settings settings_from_environment();

}  // namespace kprof::record
