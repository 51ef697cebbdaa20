#include "bench/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <thread>

#include "bench/search.h"
#include "core/cores.h"
#include "gen/run/compilers.h"
#include "os/vendor_library.h"

namespace kprof::bench {
namespace {

constexpr int trials_before_giving_up = 4;
constexpr double least_gain = 1.005;

bool has_failed(const Trial& trial) { return !trial.failure.empty(); }

/// Each result is the bytes that its kernel spills. All have ended on return, so that nothing disturbs the
/// timing and the worker can fork.
std::vector<std::future<int>> compile_together(const Trials& trials, const std::vector<std::size_t>& round) {
  std::vector<std::future<int>> results;
  std::vector<std::jthread> threads;
  for (const std::size_t candidate : round) {
    std::packaged_task<int()> task([&trials, candidate] {
      const gen::Kernel kernel = trials.kernel(candidate);
      gen::compile(kernel);
      return kernel.target.is_gpu() ? gen::spilled_bytes(kernel.source(), kernel.target) : 0;
    });
    results.push_back(task.get_future());
    threads.emplace_back(std::move(task));
  }
  return results;
}

bool would_lead(const Trial& trial, const Tuning& tuning) {
  if (!tuning.best) return true;
  const bool spills = trial.spilled_bytes > 0;
  return spills == tuning.best_spills ? trial.timing.ratio.median > least_gain : !spills;
}

/// A check costs far more than a timing, so it is spent only on a candidate that would lead.
Trial try_out(Trials& trials, std::size_t candidate, std::future<int>& compiled, const Tuning& tuning) {
  Trial trial{trials.candidates()[candidate]};
  try {
    trial.spilled_bytes = compiled.get();
    trial.timing = trials.time(candidate, tuning.best);
    if (!would_lead(trial, tuning)) return trial;
    trial.failure = trials.mistake_of(candidate);
    trial.is_wrong = has_failed(trial);
    trial.has_led = !trial.is_wrong;
  } catch (const MissingTool&) {
    throw;
  } catch (const Error& error) {
    check_interruption();
    trial.failure = error.what();
  }
  if (has_failed(trial)) trial.timing = {};
  return trial;
}

}  // namespace

int Tuning::dropped() const { return static_cast<int>(std::ranges::count_if(trials, has_failed)); }

std::string Tuning::first_failure() const {
  const auto first = std::ranges::find_if(trials, has_failed);
  return first == trials.end() ? "" : first->failure;
}

Tuning tune(Trials& trials, std::size_t first, Budget budget,
            const std::function<void(const Tuning&)>& tell) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(budget.seconds);
  Tuning tuning;
  const auto goes_on = [&] {
    return std::chrono::steady_clock::now() < end ||
           ((!tuning.best || tuning.best_spills) && tuning.tried() < trials_before_giving_up);
  };
  if (budget.compilers == 0) budget.compilers = std::clamp(available_cores(), 2U, 8U);
  const std::size_t round_size = budget.seconds > 0 ? budget.compilers : 1;

  Search search(trials.candidates());
  double best_time = 1;  // times follow from paired ratios, since clocks drift
  const auto record = [&](std::size_t candidate, const Trial& trial) {
    const double time = has_failed(trial) ? INFINITY : best_time / trial.timing.ratio.median;
    search.learn(candidate, time);
    tuning.trials.push_back(trial);
    if (!trial.has_led) return;
    best_time = time;
    tuning.best = candidate;
    tuning.best_ns = trial.timing.first_ns;
    tuning.best_spills = trial.spilled_bytes > 0;
  };
  search.take(first);
  try {
    for (std::vector round{first}; goes_on(); round.clear()) {
      while (round.size() < round_size) {
        const auto next = search.take_next(tuning.best.value_or(first));
        if (!next) break;
        round.push_back(*next);
      }
      if (round.empty()) break;
      std::vector<std::future<int>> compiled = compile_together(trials, round);
      for (std::size_t i = 0; i < round.size() && goes_on(); ++i) {
        record(round[i], try_out(trials, round[i], compiled[i], tuning));
        tell(tuning);
      }
    }
  } catch (const Interrupted&) {
    tuning.was_interrupted = true;
  }
  return tuning;
}

}  // namespace kprof::bench
