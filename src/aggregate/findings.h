#pragma once

#include <compare>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "advice/advice.h"
#include "aggregate/filter.h"
#include "core/merge.h"

namespace kprof {

struct IdleName {
  Use cause = Use::other;
  std::string culprit;
  std::string source;
  KPROF_FIELDS(cause, culprit, source)

  friend std::strong_ordering operator<=>(const IdleName&, const IdleName&) = default;
};

struct Idle {
  std::string module;
  Total duration = 0;
  Total gaps = 0;
  KPROF_FIELDS(module, duration, gaps)
};

/// The idle time of the windows that per-step figures rest on.
struct IdleTimes {
  std::map<IdleName, Idle> by_name;
  KPROF_FIELDS(by_name)

  void add(const Selection& selection);
};

struct MergedFinding {
  advice::Finding finding;  ///< In the words of the file where most is at stake, with the stake of all.
  Total best_stake = 0;     ///< In that file.
  Total files = 0;
  KPROF_FIELDS(finding, best_stake, files)
};

/// The advice on those windows.
struct Findings {
  std::vector<MergedFinding> all;
  advice::Survey survey;  ///< Of an unfinished trace.

  advice::Claimants gather(const Selection& selection);
  void merge(const Findings& other);
  /// `priced` are those of the survey, as the replay has left them.
  void finish(const std::vector<advice::Finding>& priced);

 private:
  void merge_one(const MergedFinding& part);
};

}  // namespace kprof
