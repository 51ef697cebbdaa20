#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "aggregate/coverage.h"
#include "aggregate/filter.h"
#include "aggregate/totals.h"

namespace kprof {

/// A model's peaks are the same in every file.
inline void merge_into(Peaks& /*into*/, const Peaks& /*from*/) {}

/// How many devices of each model did work.
struct DeviceCounts {
  std::map<std::string, Total> by_model;
  /// The models of an unfinished trace's devices, by process and number.
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> uncounted;
  KPROF_FIELDS(by_model, uncounted)
};

/// What the summary says of its files as a whole.
struct Overview {
  std::set<std::string> formats;
  DeviceCounts devices;
  std::map<std::string, Peaks> peaks;  ///< Of those that have them.
  std::set<std::string> devices_without_peaks;
  std::set<std::pair<std::string, std::string>> unlisted_devices;  ///< Each with the basis of its peaks.
  std::map<Activity::Kind, Total> counts;
  bool is_synthetic = false;
  bool is_filtered = false;
  All has_per_step_tables;  ///< A summary of format 1 has only sums over the whole trace.
  RunningTotals totals;
  Total unknown_tensor_core_duration = 0;
  Coverage coverage;
  std::set<std::string> notes;  ///< Of summaries that stored these facts as sentences.
  std::map<Phase, RunningTotals> serving;
  KPROF_FIELDS(formats, devices, peaks, devices_without_peaks, unlisted_devices, counts, is_synthetic,
               is_filtered, has_per_step_tables, totals, unknown_tensor_core_duration, coverage, notes,
               serving)

  void add(const Selection& selection);
  void finish(std::span<const Window> final_windows);

  bool is_host_only() const { return !counts.empty() && counts.begin()->first == Activity::Kind::host; }

 private:
  /// Returns its model.
  std::string add_device(const LaunchRef& ref);
};

}  // namespace kprof
