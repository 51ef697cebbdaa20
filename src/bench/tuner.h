#pragma once

#include "bench/trials.h"

namespace kprof::bench {

/// What came of one candidate. A figure that was not measured is 0.
struct Trial {
  gen::Candidate candidate;
  int spilled_bytes = 0;
  Pairing timing;         ///< Of the candidate, and the best before it.
  bool has_led = false;   ///< It was checked, and became the best. No other is checked.
  bool is_wrong = false;  ///< It failed that check.
  std::string failure;    ///< Why it was dropped: it did not compile, crashed, hung or was wrong.
};

struct Tuning {
  std::vector<Trial> trials;
  std::optional<std::size_t> best;  ///< Its place among the candidates.
  double best_ns = 0;
  bool best_spills = false;
  bool was_interrupted = false;

  int tried() const { return static_cast<int>(trials.size()); }
  int dropped() const;
  std::string first_failure() const;
};

struct Budget {
  double seconds = 15;
  unsigned compilers = 0;  ///< How many run at once. With 0, that follows from the cores.
};

/// Tries candidates for about the budget's time, and until one that spills no registers has passed or several
/// have not. It starts with `first`. One that spills wins only if no other works. Throws MissingTool.
Tuning tune(Trials& trials, std::size_t first, Budget budget, const std::function<void(const Tuning&)>& tell);

}  // namespace kprof::bench
