#pragma once

#include <any>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "advice/background.h"
#include "analysis/analysis.h"

namespace kprof::advice {

/// The ids of the claims that become findings.
using Choices = std::set<std::string>;

/// What following a finding does to the step, for the replay to price.
struct Remedy {
  enum class Kind : std::uint8_t {
    shorter_launches,
    fewer_launches,  ///< The host's time for them shrinks too.
    graphs,
    no_syncs,
    no_loading,
    no_slow_calls,
    overlap,       ///< No slow calls, and the user's own code runs in another thread.
    no_host_work,  ///< No slow calls, and none of that code.
  };

  Kind kind = Kind::shorter_launches;
  Choices claims;   ///< Whose launches the first two kinds act on...
  double kept = 0;  ///< ...and the part of their time that remains.
  /// Only the replay can tell whether this is worth telling.
  bool is_tentative = false;
  /// For an overlap: what to say if the code overlaps the GPU's work already.
  std::string change_without_overlap;

  bool operator==(const Remedy&) const = default;
};

/// One thing that is worth changing.
struct Finding {
  std::string rule;
  std::string subject;  ///< Tells a rule's findings apart, and is the same on every rank.
  std::string title;
  std::string evidence;  ///< Its figures are per step.
  std::string change;
  std::string module;  ///< The innermost that holds all of it, with `*` where instances differ.
  std::string source;  ///< The line that has the most of its time, if that is much.
  std::string range;   ///< Likewise the innermost user range.
  Total stake = 0;     ///< The time that it is about, over all the windows. That is not what it saves.
  Remedy remedy;

  std::string id() const { return rule + '/' + subject; }
  bool operator==(const Finding&) const = default;
};

/// The claim that each launch of an analysis is in.
struct Claimants {
  std::vector<std::string> ids{""};
  ByLaunch<std::uint32_t> of_launches;  ///< Places in `ids`. Empty if there are no claims.
};

/// What the rules have gathered from some windows. It holds nothing of the Analysis, and its size follows the
/// distinct ops, not the launches.
///
/// A finding takes its launches from later rules, but only the whole trace shows which claims become
/// findings. So each part guesses, and the guess is checked: merge the parts, and while the whole does not
/// agree with its own `choices()`, survey again with them each part that does not. Every round settles at
/// least one more rule.
class Survey {
 public:
  Survey() = default;
  /// Without `choices`, these windows' own totals decide. With no window, it notes only the program's setup.
  Survey(const Analysis& analysis, const ByWindow<bool>& windows, const Choices* choices = nullptr,
         Claimants* claimants = nullptr);

  /// No window may be in both, and their clocks must be the same.
  void merge(Survey later);
  Choices choices() const;
  /// If so, gathering with these choices would have given the same facts, in every part that it has merged.
  bool agrees_with(const Choices& choices) const;
  /// From the greatest stake down.
  std::vector<Finding> findings() const;

 private:
  Background background_;
  std::vector<std::any> facts_;  // by rule; none without windows
  // Of the claims whose time a later rule also wanted:
  Choices booked_;
  Choices passed_over_;
};

/// The finding's change, in the light of the whole job: one rank's trace cannot tell a slow collective from a
/// late peer. `straggler` is empty if no rank is late.
std::string change_for(const Finding& finding, std::string_view straggler, bool has_peers);

}  // namespace kprof::advice
