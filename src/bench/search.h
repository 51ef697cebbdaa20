#pragma once

#include <optional>

#include "gen/schedule.h"

namespace kprof::bench {

/// Chooses what the tuner tries next. The cost model is trusted only so far: a candidate gains by being near
/// the best, and by having a value that no trial has had. It loses if its values have done badly.
/// Last resorts, which are listed last, are tried only if there is nothing else.
class Search {
 public:
  /// `candidates` must outlive this.
  explicit Search(const gen::Candidates& candidates);

  void take(std::size_t candidate);
  /// Nothing once all are taken.
  std::optional<std::size_t> take_next(std::size_t best);

  /// Tells the time of a candidate that was taken, in any one unit. One that failed took for ever.
  void learn(std::size_t candidate, double time);

 private:
  struct Taken {
    std::size_t candidate;
    std::optional<double> time;
  };
  double score(const gen::Candidate& candidate, const gen::Schedule& best, double best_time) const;
  std::optional<double> regret(const gen::ScheduleField& field, int value, double best_time) const;

  const gen::Candidates& candidates_;
  std::vector<bool> is_taken_;
  std::vector<Taken> taken_;
};

}  // namespace kprof::bench
