#pragma once

#include "bench/trials.h"

namespace kprof::bench {

struct Tuning {
  std::optional<std::size_t> best;
  double best_ns = 0;
  int tried = 0;
  int dropped = 0;  ///< They did not compile, crashed, hung or were wrong.
  int wrong = 0;
  std::string first_failure;
  bool was_interrupted = false;
};

/// Tries candidates for about `seconds`, and until one has passed or several have failed. It starts with
/// `first` and the model's favourites, and goes on with the neighbours of the best so far. Throws
/// MissingTool.
Tuning tune(Trials& trials, std::size_t first, double seconds,
            const std::function<void(const Tuning&)>& tell);

}  // namespace kprof::bench
