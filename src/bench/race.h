#pragma once

#include "bench/problem.h"
#include "bench/track.h"
#include "bench/vendors/vendors.h"

namespace kprof::bench {

// How `vendor` starts, where that is a yardstick.
inline constexpr const char* copy_name = "copy";
inline constexpr const char* dense_name = "dense products";

/// A figure that was not measured is 0.
struct RaceResult {
  double generated_ns = 0;
  std::string vendor;
  double vendor_ns = 0;
  double vendor_first_ns = 0;
  Estimate speedup;
  double copy_speedup = 0;
  double dense_speedup = 0;
  double max_error = 0;  ///< Of the generated kernel, on random data.
  std::string mistake;   ///< Of either side. If there is one, nothing was timed.
  std::string note;

  bool is_against_yardstick() const { return vendor == copy_name || vendor.starts_with(dense_name); }

  void add_note(const std::string& more) {
    if (!more.empty()) note += (note.empty() ? "" : "; ") + more;
  }
};

/// The vendor's library for a problem on this device. Throws Unsupported or MissingTool.
Baseline baseline_of(gen::Device& device, const Problem& problem);

/// Checks both sides, finds the baseline's best variant, and times the two in turn. Without a kernel, or
/// without a baseline, the other side is timed alone. An op that no vendor has is timed against a yardstick,
/// and one that is to race only PyTorch is just checked.
RaceResult race(gen::Device& device, Track& track, const Job& job, const gen::Kernel* kernel);

inline constexpr Duration thorough{2, 7, 101};

/// Enough to tell two kernels apart while tuning.
inline constexpr Duration quick{0.15, 2, 9};

}  // namespace kprof::bench
