#pragma once

#include "bench/race.h"

namespace kprof::bench {

/// Races a kernel that has passed its checks against the best that PyTorch has for the job. Both run in one
/// Python, KPROF_PYTHON or else python3, where the kernel is called through `kprof.load`. The result has no
/// `max_error`. Throws Unsupported if PyTorch is missing or has no such op, Error if the race fails, or
/// Interrupted.
RaceResult race_pytorch(const Job& job, const std::string& schedule, const gen::DeviceFacts& device);

}  // namespace kprof::bench
