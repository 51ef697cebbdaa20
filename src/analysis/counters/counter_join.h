#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/counters/alignment.h"
#include "analysis/counters/launch_kinds.h"
#include "ops/kernels/kernel_spelling.h"

namespace kprof {

/// Gives a trace's kernels the measurements of another run. Names and grids alone do not tell shapes apart,
/// so it aligns the two orders of launches, which tells the kind of each measured kernel. All launches of
/// that kind then get its measurement.
///
/// `see` each stretch of the trace, then `fit`, and then `attach` to each.
class CounterJoin {
 public:
  /// They outlive it.
  explicit CounterJoin(const Trace& counters);

  void see(const Analysis& analysis);
  /// Throws FileError if that would take too long.
  void fit();
  /// Replaces any measurements that it had, and notes `unfitting_counters` if the trace has kernels without.
  void attach(Analysis& analysis) const;

 private:
  using Kind = Alignment::Kind;

  struct TracedKind {
    const LaunchKind* kind;
    Architecture architecture;
    double launches = 0;
    double ns = 0;
    double squared_ns = 0;
    MeasurementId measurement = absent;  // among the counters'

    double mean_ns() const { return ns / launches; }
    bool is_one_shape() const;
  };

  /// One device's launches, without the steps that only repeat earlier ones.
  struct Sequence {
    std::vector<Kind> kinds;
    std::map<std::vector<Kind>, int> repeats;
  };

  /// The counters' names that a traced name may be.
  std::vector<StringId> names_like(std::string_view name) const;
  std::vector<std::vector<Kind>> candidates_for(const std::vector<const Activity*>& samples) const;
  std::vector<Kind> kinds_of(const std::vector<const Activity*>& kernels,
                             const std::vector<Kind>& traced) const;
  void adopt(TracedKind& traced, std::vector<MeasurementId> measurements) const;

  const Trace& counters_;
  std::multimap<std::string, std::pair<StringId, KernelSpelling>> spellings_;  // by function

  std::map<LaunchKind, Kind> numbers_;
  std::vector<TracedKind> kinds_;
  std::map<std::pair<std::int64_t, std::int64_t>, Sequence> sequences_;  // by process and device
  Total kernel_count_ = 0;
  std::string shortfall_;  // empty if every kernel has a measurement
};

}  // namespace kprof
