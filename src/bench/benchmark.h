#pragma once

#include "bench/effort.h"
#include "bench/problem.h"
#include "bench/race.h"
#include "bench/tuner.h"
#include "bench/tuning_table.h"

namespace kprof::bench {

struct Settings {
  gen::DeviceFacts device;
  Budget budget;
  bool retunes = false;
  std::string schedule;  ///< Only schedules with these values are tried, and the table is left alone.
  std::function<void(const std::string&)> tell_progress;
  std::function<void(const gen::Program&, const std::vector<Trial>&)> tell_trials;  ///< When tuning ends.
};

/// One row of results. A figure that was not measured is 0.
struct Result {
  std::string op;
  std::string params;
  RaceResult race;
  Effort effort;
  std::string schedule;
  int candidates = 0;
  int dropped = 0;
  std::string error;      ///< Why no kernel ran, or the vendor's library failed.
  std::string load_line;  ///< How Python gets the kernel, if that is right.

  // From a trace.
  std::int64_t calls = 0;
  double traced_ns = 0;
  std::optional<double> saving_ns;
  bool is_padded = false;  ///< It repeats the row before it, with aligned sizes.

  bool is_verified() const { return race.mistake.empty() && race.generated_ns > 0; }
  /// Whether it lost to something that computes, which a copy does not.
  bool is_slower() const {
    return race.vendor != copy_name && race.speedup.median > 0 && race.speedup.median < 1;
  }
};

/// Tunes the job unless the table has it, and races the winner. Throws Error if the job does not fit or has
/// nothing to compute, MissingTool, or Interrupted once what was found is in the table.
Result benchmark(Job job, const Settings& settings, TuningTable& table);

}  // namespace kprof::bench
