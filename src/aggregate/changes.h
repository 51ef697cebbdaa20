#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/filter.h"
#include "analysis/replay/replay.h"

// The changes that `kprof whatif` takes. docs/what-if.md says what each assumes.

namespace kprof::replay {

struct Change {
  enum class Kind : std::uint8_t {
    // With a name and a factor.
    op,
    kernel,
    family,
    module,
    // With a factor.
    data,
    host,
    // With neither.
    graphs,
    no_syncs,
    amp,
    roofline,
    // With a name.
    device,
    advice,
  };

  Kind kind = Kind::op;
  std::string text;  ///< The same however it was spelled.
  std::string name;
  double factor = 1;
  Peaks peaks;  ///< Of the other device.

  /// Does it rest on a model of kernels that never ran?
  bool is_guess() const { return kind == Kind::amp || kind == Kind::device; }
};

struct ChangeForm {
  std::string_view name;  ///< "op:NAME=F"
  std::string_view help;
};
/// By kind.
std::span<const ChangeForm> change_forms();

/// Throws UsageError.
Change parse_change(std::string_view text, const PeakTable& peaks);

/// One text for the changes, in any order.
std::string text_of(std::span<const Change> changes);

/// What a change finds in the chosen steps.
struct Matches {
  Total count = 0;
  std::map<std::string, Total>
      others;  ///< If nothing: the changes that would, with the time that they act on.
  KPROF_FIELDS(count, others)
};
using MatchesByChange = std::map<std::string, Matches>;

/// Sets `Task::user_factor`, and adds to the matches.
void apply_changes(std::span<const Change> changes, const Selection& selection, std::span<Graph> graphs,
                   MatchesByChange& matches);

/// Makes the changes in a graph that `apply_changes` has seen. Following advice is left to the caller.
Scenario scenario_of(std::span<const Change> changes);

}  // namespace kprof::replay
