#pragma once

#include "bench/problem.h"
#include "bench/track.h"
#include "bench/vendors/vendors.h"

namespace kprof::bench {

/// A figure that was not measured is 0.
struct RaceResult {
  double generated_ns = 0;
  std::string vendor;
  double vendor_ns = 0;
  double vendor_first_ns = 0;
  Estimate speedup;
  double max_error = 0;  ///< Of the generated kernel, on random data.
  std::string mistake;   ///< Of either side. If there is one, nothing was timed.
  std::string note;

  void add_note(const std::string& more) {
    if (!more.empty()) note += (note.empty() ? "" : "; ") + more;
  }
};

/// What a job is raced against: the vendor's library, or for an op without products a copy of the same bytes.
/// Throws Unsupported or MissingTool.
Baseline baseline_of(gen::Device& device, const Job& job);

/// Checks both sides, finds the baseline's best variant, and times the two in turn. Without a kernel, or
/// without a baseline, the other side is timed alone.
RaceResult race(gen::Device& device, Track& track, const Job& job, const gen::Kernel* kernel);

/// Enough to tell two kernels apart while tuning.
inline constexpr Duration quick{0.15, 2, 9};

}  // namespace kprof::bench
