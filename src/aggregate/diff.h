#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "aggregate/step_times.h"

namespace kprof {

/// What makes a row of a diff.
enum class DiffView : std::uint8_t { op, module, op_class, family, kernel };

/// How one piece of work changed. Figures are per step and device.
struct WorkChange {
  struct Side {
    double calls = 0;
    std::vector<std::string> own_kernels;  ///< Those that the other run lacks, from the longest down.
    std::set<std::string> dtypes;
  };

  WorkName name;
  Verdict verdict = Verdict::same;
  Change time;
  Side before;
  Side after;
};

/// The use of the wall time that changed most, in the direction that the step did.
struct Shift {
  Use use;
  Total before;
  Total after;
};

struct Diff {
  std::vector<StepChange> figures;
  std::vector<WorkChange> work;  ///< From the greatest change down.
  /// The work is only the GPU's, so it cannot tell of a step that idles more, or overlaps less.
  std::optional<Shift> shift;
  std::string lossy_file;  ///< It has no whole step, so no change is known.

  // What weakens the comparison.
  bool is_mostly_unmatched = false;
  bool lacks_noise = false;
  bool ignores_sizes = false;    ///< Only one run has them.
  bool ignores_modules = false;  ///< A run has none.
};

/// All that a diff and its gate need of the digests.
Parts diff_parts();
/// Each run has at least one window.
Diff compare_runs(const Digest& before, const Digest& after, DiffView view);

}  // namespace kprof
