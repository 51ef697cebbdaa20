#pragma once

#include <cstdint>
#include <map>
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
  unclosed_range,
  synthetic,
  incomplete,
  size_cap,
  takeover,
  gpu_not_traced,
  dropped_records,
  missing_kernels,
  cupti_error,
  ops_not_traced,
  shapes_only,
  skipped_file,
};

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

  std::int64_t count(Anomaly anomaly) const;
  std::vector<Warning> warnings(std::string_view file) const;

 private:
  struct Tally {
    std::int64_t count = 0;
    std::string first_detail;
  };
  std::map<Anomaly, Tally> tallies_;
};

}  // namespace kprof
