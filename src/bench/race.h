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

/// Nothing unless the job is raced against a vendor's library. If that cannot run it, there are no variants,
/// and the caveat says why. Throws MissingTool or Error.
std::optional<Baseline> vendor_of(gen::Device& device, const Job& job);

/// Checks both sides, finds the vendor's best variant, and times the two in turn. Without a kernel, or
/// without a variant, the other side is timed alone. An op that has no vendor is timed against a yardstick,
/// and one that is to race only PyTorch is just checked.
RaceResult race(gen::Device& device, Track& track, const Job& job, const gen::Runner& kernel,
                const std::optional<Baseline>& vendor);

}  // namespace kprof::bench
