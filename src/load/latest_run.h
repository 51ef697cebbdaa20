#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/provenance.h"
#include "core/diagnostics.h"
#include "load/input_files.h"

// docs/inputs.md has the rules by which the files of one run are chosen.

namespace kprof {

/// A trace that was read. A summary, or a file of several ranks, has more than one.
struct RunPart : Provenance {
  const Input* input = nullptr;
  std::string name;
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;
  std::int64_t process = absent;
};

struct RunChoice {
  std::vector<Input> files;
  std::vector<Warning> warnings;  ///< Of those that are left out.
};

/// Leaves out copies, and what earlier runs left. `parts` point into `files`. Throws UsageError if there are
/// several runs and none is the latest.
RunChoice choose_latest_run(const std::vector<Input>& files, const std::vector<RunPart>& parts);

}  // namespace kprof
