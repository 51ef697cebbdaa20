#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "aggregate/digest.h"

// Figures per step, for one run and from one run to another.

namespace kprof {

/// The steps that a run's per-step figures rest on, each with the devices that took it.
class StepTimes {
 public:
  explicit StepTimes(const Digest& digest);

  std::size_t size() const { return steps_.size(); }
  /// Does it have slow steps that come again and again?
  bool has_slow_steps() const;

  /// A figure in each step, as a mean over the devices.
  std::vector<double> per_device(const std::map<std::int64_t, Total>& by_step) const;
  std::vector<double> lengths() const { return per_device(lengths_); }
  /// Of such figures. If half the steps are slow, it is still that of one of the others.
  double median(const std::vector<double>& values) const;
  /// Such figures, with the slow steps moved to the others' mean. That some are slow is no noise.
  std::vector<double> levelled(std::vector<double> values) const;
  std::vector<double> without_slow_steps(const std::vector<double>& values) const;
  double per_window(Total count) const;

 private:
  struct Step {
    Total devices = 0;
    bool is_slow = false;
  };
  std::map<std::int64_t, Step> steps_;
  std::map<std::int64_t, Total> lengths_;
  Total windows_ = 0;
};

inline Total whole_ns(double time) { return static_cast<Total>(std::round(time)); }

enum class Verdict : std::uint8_t { slower, faster, added, vanished, same };

constexpr std::string_view name_of(Verdict verdict) {
  return std::array{"slower", "faster", "new", "vanished", "same"}[static_cast<std::size_t>(verdict)];
}

/// A figure of the whole step: its length, its time in launches, or that without collectives.
enum class Scope : std::uint8_t { wall, gpu, gpu_local };

constexpr std::string_view name_of(Scope scope) {
  return std::array{"wall", "gpu", "gpu_local"}[static_cast<std::size_t>(scope)];
}

/// One figure of two runs, per step and device.
struct Change {
  double before = 0;
  double after = 0;
  std::optional<double> noise;  ///< Nothing if each run has just one step.

  /// From the figure in each step of the two runs.
  static Change of_means(const StepTimes& old_run, const std::vector<double>& was, const StepTimes& new_run,
                         const std::vector<double>& is);

  double difference() const { return after - before; }
  double relative() const { return before == 0 ? 0 : difference() / before; }
  bool is_beyond_noise() const { return std::abs(difference()) > noise.value_or(0); }
  /// Slower, faster or same. `step` is the time that a change must be a noticeable part of.
  Verdict verdict(double step = 0) const;
};

/// How a figure of the whole step changed.
struct StepChange {
  Scope scope = Scope::wall;
  bool is_on_cpu = false;  ///< Neither run has GPU work.
  Change median;
  Change mean;
};

/// The name of a file that lost work in every step, so that the run's GPU time is not known.
std::optional<std::string_view> file_without_whole_step(const Digest& run);

/// The wall time comes first, if both runs have steps. The digests need `step_costs` and `overview`.
std::vector<StepChange> step_changes(const Digest& before, const Digest& after);

}  // namespace kprof
