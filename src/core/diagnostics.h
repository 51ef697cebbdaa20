#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kprof {

/// What can be wrong with a trace that is still worth reporting.
enum class Anomaly : std::uint8_t {
  cut_short,
  damaged_compression,
  damaged_table,
  damaged_text,
  trailing_text,
  repaired_event,
  unreadable_metadata,
  unreadable_arguments,
  missing_name,
  missing_time,
  negative_duration,
  impossible_duration,
  impossible_start,
  unclosed_range,
  synthetic,
  incomplete,
  size_cap,
  takeover,
  gpu_not_traced,
  dropped_records,
  missing_kernels,
  partial_replay,
  cupti_error,
  memory_not_traced,
  ops_not_traced,
  shapes_only,
  shuffled_times,
  unfitting_capture,
  unfitting_step,
  unfitting_counters,
  repeated_rank,
  skipped_file,  // the last
};

/// The name under which scripts and stored files know it.
std::string_view counter_of(Anomaly anomaly);
std::optional<Anomaly> anomaly_named(std::string_view counter);

struct Warning {
  std::string file;
  std::string_view counter;  ///< The anomaly's name, for scripts.
  std::int64_t count = 0;
  std::string message;
};

/// Counts anomalies, so that each kind is told once however often it occurs.
class Diagnostics {
 public:
  /// `detail` says where or how. Only the first of each kind is kept.
  void note(Anomaly anomaly, std::string_view detail = {}, std::int64_t count = 1);

  void merge(const Diagnostics& later);

  struct Tally {
    std::int64_t count = 0;
    std::string first_detail;
  };
  const std::map<Anomaly, Tally>& tallies() const { return tallies_; }
  std::int64_t count(Anomaly anomaly) const;
  std::vector<Warning> warnings(std::string_view file) const;

 private:
  std::map<Anomaly, Tally> tallies_;
};

}  // namespace kprof
