#include "bench/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <thread>

#include "core/cores.h"
#include "os/vendor_library.h"

namespace kprof::bench {
namespace {

constexpr int failures_before_giving_up = 4;
constexpr double least_gain = 1.005;
// Added to the logarithm of a candidate's modelled time.
constexpr double rounding_penalty = 0.02, change_penalty = 0.04, tried_change_penalty = 0.12,
                 repeat_penalty = 1;

/// Sizes that were rounded to different multiples are the same choice.
bool is_like(int a, int b) { return std::abs(a - b) * 8 <= std::min(a, b); }

bool are_alike(const gen::Schedule& a, const gen::Schedule& b) {
  const auto agrees = [&](const auto& field) { return is_like(a.*field.member, b.*field.member); };
  return std::ranges::all_of(gen::schedule_fields(), agrees);
}

/// Chooses what to try next. The model is trusted only so far: a candidate also gains by being near the best,
/// and loses for each trial that has already made the same change to it.
/// Last resorts, which are listed last, are tried only if there is nothing else.
class Search {
 public:
  explicit Search(const gen::Candidates& candidates)
      : candidates_(candidates), is_taken_(candidates.size()) {}

  void take(std::size_t candidate) {
    is_taken_[candidate] = true;
    taken_.push_back(candidates_[candidate].schedule);
  }

  std::optional<std::size_t> take_next(std::size_t best) {
    std::optional<std::size_t> next;
    double least = INFINITY;
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      const bool is_out = is_taken_[i] || (candidates_[i].is_last_resort && !candidates_[0].is_last_resort);
      const double own = is_out ? INFINITY : score(candidates_[i], candidates_[best].schedule);
      if (own < least) std::tie(next, least) = std::pair(i, own);
    }
    if (next) take(*next);
    return next;
  }

 private:
  double score(const gen::Candidate& candidate, const gen::Schedule& best) const {
    double score = std::log(candidate.cost + 1);
    for (const gen::ScheduleField& field : gen::schedule_fields()) {
      const int value = candidate.schedule.*field.member;
      const int usual = best.*field.member;
      if (value == usual) continue;
      const auto tried =
          static_cast<double>(std::ranges::count_if(taken_, std::bind_front(is_like, value), field.member));
      score += is_like(value, usual) ? rounding_penalty : change_penalty + tried_change_penalty * tried;
    }
    const bool is_repeat = std::ranges::any_of(taken_, std::bind_front(are_alike, candidate.schedule));
    return score + (is_repeat ? repeat_penalty : 0);
  }

  const gen::Candidates& candidates_;
  std::vector<bool> is_taken_;
  std::vector<gen::Schedule> taken_;
};

/// All have ended on return, so that nothing disturbs the timing and the worker can fork.
std::vector<std::future<void>> compile_together(const Trials& trials, const std::vector<std::size_t>& round) {
  std::vector<std::future<void>> results;
  std::vector<std::jthread> threads;
  for (const std::size_t candidate : round) {
    std::packaged_task<void()> task([&trials, candidate] { gen::compile(trials.kernel(candidate)); });
    results.push_back(task.get_future());
    threads.emplace_back(std::move(task));
  }
  return results;
}

void try_out(Trials& trials, std::size_t candidate, std::future<void>& compiled, Tuning& tuning) {
  Trial trial;
  try {
    compiled.get();
    trial = trials.try_out(candidate, tuning.best);
    tuning.wrong += trial.mistake.empty() ? 0 : 1;
  } catch (const MissingTool&) {
    throw;
  } catch (const Error& error) {
    check_interruption();
    trial.mistake = error.what();
  }
  ++tuning.tried;
  if (!trial.mistake.empty()) {
    if (tuning.dropped++ == 0) tuning.first_failure = trial.mistake;
  } else if (!tuning.best || trial.speedup > least_gain) {
    std::tie(tuning.best, tuning.best_ns) = std::pair(candidate, trial.ns);
  }
}

}  // namespace

Tuning tune(Trials& trials, std::size_t first, double seconds,
            const std::function<void(const Tuning&)>& tell) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  Tuning tuning;
  const auto goes_on = [&] {
    return std::chrono::steady_clock::now() < end ||
           (!tuning.best && tuning.dropped < failures_before_giving_up);
  };
  const std::size_t round_size = seconds > 0 ? std::clamp(available_cores(), 2U, 8U) : 1;
  Search search(trials.candidates());
  search.take(first);
  try {
    for (std::vector round{first}; goes_on(); round.clear()) {
      while (round.size() < round_size) {
        const auto next = search.take_next(tuning.best.value_or(first));
        if (!next) break;
        round.push_back(*next);
      }
      if (round.empty()) break;
      std::vector<std::future<void>> compiled = compile_together(trials, round);
      for (std::size_t i = 0; i < round.size() && goes_on(); ++i) {
        try_out(trials, round[i], compiled[i], tuning);
        tell(tuning);
      }
    }
  } catch (const Interrupted&) {
    tuning.was_interrupted = true;
  }
  return tuning;
}

}  // namespace kprof::bench
