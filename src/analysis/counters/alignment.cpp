#include "analysis/counters/alignment.h"

#include <algorithm>
#include <unordered_map>

namespace kprof {
namespace {

using Kind = Alignment::Kind;

/// The greatest weight of the runs through an item, and that of the runs which disagree with those.
class Poll {
 public:
  void vote(Kind kind, std::size_t weight) {
    if (kind != leader_) rival_weight_ = std::max(rival_weight_, std::min(weight, weight_));
    if (weight > weight_) leader_ = kind;
    weight_ = std::max(weight_, weight);
  }

  Kind winner() const { return weight_ > 0 && rival_weight_ == weight_ ? Alignment::ambiguous : leader_; }
  std::size_t weight() const { return weight_; }

 private:
  Kind leader_ = Alignment::unseen;
  std::size_t weight_ = 0;
  std::size_t rival_weight_ = 0;
};

struct Run {
  std::size_t measured;
  std::size_t traced;
  std::size_t length;
  bool is_unrefuted;  ///< It ends only where a side does.
};

void for_each_run(const Alignment& sides, const std::function<void(const Run&)>& visit) {
  const auto& [measured, traced, candidates, takes_as_long] = sides;
  std::unordered_map<Kind, std::vector<std::size_t>> places;
  for (std::size_t place = 0; place < traced.size(); ++place) places[traced[place]].push_back(place);
  const auto match = [&](std::size_t i, std::size_t j) {
    return std::ranges::binary_search(sides.candidates[sides.measured[i]], sides.traced[j]);
  };
  for (std::size_t i = 0; i < measured.size(); ++i) {
    for (const Kind kind : candidates[measured[i]]) {
      for (const std::size_t j : places[kind]) {
        const bool is_at_edge = i == 0 || j == 0;
        if (!is_at_edge && match(i - 1, j - 1)) continue;
        const std::size_t room = std::min(measured.size() - i, traced.size() - j);
        std::size_t length = 1;
        while (length < room && match(i + length, j + length)) ++length;
        visit({i, j, length, is_at_edge && length == room});
      }
    }
  }
}

}  // namespace

std::uint64_t Alignment::pair_count() const {
  std::unordered_map<Kind, std::uint64_t> counts;
  for (const Kind kind : traced) ++counts[kind];
  std::uint64_t pairs = 0;
  for (const Kind item : measured) {
    for (const Kind kind : candidates[item]) pairs += counts[kind];
  }
  return pairs;
}

std::vector<Kind> Alignment::solve() const {
  const std::size_t least_length = std::min({telling_length, measured.size(), traced.size()});
  std::vector<Poll> polls(measured.size());
  std::vector<Run> unrefuted;
  for_each_run(*this, [&](const Run& run) {
    if (run.is_unrefuted) unrefuted.push_back(run);
    for (std::size_t k = 0; k < run.length && run.length >= least_length; ++k) {
      // A time that is far off rules a kind out, and also keeps a shorter run from standing in.
      const Kind kind = traced[run.traced + k];
      const bool fits = takes_as_long(run.measured + k, kind);
      polls[run.measured + k].vote(fits ? kind : unseen, 2 * run.length + (fits ? 1 : 0));
    }
  });

  std::vector<Kind> kinds;
  kinds.reserve(polls.size());
  for (const Poll& poll : polls) kinds.push_back(poll.winner());
  // A run that hangs over an end is shorter only because the profiler stopped. It may still be the true one.
  for (const Run& run : unrefuted) {
    std::size_t timed = 0;
    while (timed < run.length && takes_as_long(run.measured + timed, traced[run.traced + timed])) ++timed;
    for (std::size_t k = 0; k < run.length && timed == run.length; ++k) {
      Kind& kind = kinds[run.measured + k];
      const std::size_t longest = polls[run.measured + k].weight() / 2;
      if (kind >= 0 && kind != traced[run.traced + k] && 2 * run.length >= longest) kind = ambiguous;
    }
  }
  return kinds;
}

}  // namespace kprof
