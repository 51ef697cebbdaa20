#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "reports/digest.h"
#include "reports/listing.h"

namespace kprof {

/// What makes a row of a diff.
enum class DiffView : std::uint8_t { op, module, op_class, family };

/// Throws UsageError, with the valid names.
DiffView parse_diff_view(std::string_view name);

/// One figure of two runs, per step and device.
struct Change {
  double before = 0;
  double after = 0;
  std::optional<double> noise;  ///< Nothing if each run has just one step.

  Change() = default;
  /// From the figure in each step.
  Change(const std::vector<double>& steps_before, const std::vector<double>& steps_after);

  double difference() const { return after - before; }
  double relative() const { return before == 0 ? 0 : difference() / before; }
  bool is_beyond_noise() const { return std::abs(difference()) > noise.value_or(0); }
};

/// Compares two runs. Their digests need `step_costs`, `overview`, and at least one window each.
class Diff {
 public:
  Diff(const Digest& before, const Digest& after, DiffView view);

  struct Extras {
    bool totals;  ///< First rows for the whole step, which the notes have too.
    bool unchanged;
  };
  /// The work, from the greatest change down.
  Listing listing(Extras extras) const;
  static Listing empty_listing();
  std::vector<std::string> notes() const;

  /// How a step got slower by more than a share, or nothing if it did not.
  std::optional<std::string> regression_above(double share) const;
  /// How it seems to have, if noise could explain that.
  std::optional<std::string> doubt_above(double share) const;

 private:
  struct Row {
    WorkName name;
    std::string_view verdict;
    Change time;
    double calls_before;
    double calls_after;
    std::string kernels_before;  // only those that the other run lacks
    std::string kernels_after;
    std::string dtype_change;
  };

  /// A figure for the whole step.
  struct Figure {
    std::string_view scope;
    std::string_view phrase;
    Change time;
  };

  std::vector<Figure> figures_;  // the wall time first, if both runs mark steps
  std::vector<Row> rows_;
  std::vector<std::string> caveats_;
};

}  // namespace kprof
