#include "bench/search.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace kprof::bench {
namespace {

using gen::Schedule;
using gen::ScheduleField;

// These are added to the logarithm of a candidate's modelled time.
constexpr double novelty_bonus = -0.4;     // once, for having any value that is new
constexpr double change_penalty = 0.04;    // for each value that is not the best's
constexpr double reuse_penalty = 0.02;     // for each trial that has had such a value
constexpr double detail_penalty = 0.005;   // for a change that hardly matters
constexpr double variation_penalty = 0.1;  // for each trial that differs only in details
constexpr double repeat_penalty = 1;       // if one differs only in rounding

constexpr double regret_share = 0.5;
constexpr double most_regret = 2;
constexpr double unknown_regret = 0.2;  // of a trial that has yet to run

/// Sizes that were rounded to different multiples are the same choice.
bool is_like(int a, int b) { return std::abs(a - b) * 8 <= std::min(a, b); }

/// These have many values, which move the time little.
bool is_detail(const ScheduleField& field) {
  return field.member == &Schedule::order || field.member == &Schedule::stages;
}

}  // namespace

Search::Search(const gen::Candidates& candidates) : candidates_(candidates), is_taken_(candidates.size()) {}

void Search::take(std::size_t candidate) {
  is_taken_[candidate] = true;
  taken_.push_back({candidate});
}

void Search::learn(std::size_t candidate, double time) {
  std::ranges::find(taken_, candidate, &Taken::candidate)->time = time;
}

std::optional<std::size_t> Search::take_next(std::size_t best) {
  const double best_time = std::ranges::find(taken_, best, &Taken::candidate)->time.value_or(INFINITY);
  std::optional<std::size_t> next;
  double least = INFINITY;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const bool is_out = is_taken_[i] || (candidates_[i].is_last_resort && !candidates_[0].is_last_resort);
    const double own = is_out ? INFINITY : score(candidates_[i], candidates_[best].schedule, best_time);
    if (own < least) std::tie(next, least) = std::pair(i, own);
  }
  if (next) take(*next);
  return next;
}

/// How far the best trial with this value fell short, and how often it was tried. Nothing if it never was.
std::optional<double> Search::regret(const ScheduleField& field, int value, double best_time) const {
  double least = most_regret;
  int trials = 0;
  for (const auto& [candidate, time] : taken_) {
    if (!is_like(candidates_[candidate].schedule.*field.member, value)) continue;
    ++trials;
    if (time != INFINITY) least = std::min(least, time ? std::log(*time / best_time) : unknown_regret);
  }
  if (trials == 0) return std::nullopt;
  return regret_share * std::max(least, 0.0) + reuse_penalty * trials;
}

double Search::score(const gen::Candidate& candidate, const Schedule& best, double best_time) const {
  const Schedule& own = candidate.schedule;
  double score = std::log(candidate.cost + 1);
  bool is_novel = false;
  for (const ScheduleField& field : gen::schedule_fields()) {
    const int value = own.*field.member;
    if (value == best.*field.member) continue;
    if (is_detail(field) || is_like(value, best.*field.member)) {
      score += detail_penalty;
      continue;
    }
    const std::optional<double> known = regret(field, value, best_time);
    score += change_penalty + known.value_or(0);
    is_novel |= !known;
  }
  for (const Taken& taken : taken_) {
    const Schedule& other = candidates_[taken.candidate].schedule;
    const auto agrees = [&](const ScheduleField& field) {
      return is_like(own.*field.member, other.*field.member);
    };
    const auto roughly_agrees = [&](const ScheduleField& field) { return is_detail(field) || agrees(field); };
    if (std::ranges::all_of(gen::schedule_fields(), roughly_agrees))
      score += std::ranges::all_of(gen::schedule_fields(), agrees) ? repeat_penalty : variation_penalty;
  }
  return score + (is_novel ? novelty_bonus : 0);
}

}  // namespace kprof::bench
