#include "analysis/attribution/run_matcher.h"

#include <algorithm>

namespace kprof {

RunMatcher::RunMatcher(const std::vector<Item>& items)
    : items_(items), steps_left_(50'000'000 + 500 * std::ssize(items)) {
  for (std::size_t place = 0; place < items.size(); ++place) {
    if (items[place].is_known) known_places_[items[place].token].push_back(place);
  }
}

RunMatcher::Agreement RunMatcher::agreement(std::size_t own, std::size_t other,
                                            std::ptrdiff_t direction) const {
  std::size_t count = 0;
  for (; count < reach && items_[own].token != edge; ++count, own += direction, other += direction) {
    if (items_[other].token == edge) return {count, reach};
    if (items_[own].token != items_[other].token) break;
  }
  return {count, count};
}

RunMatcher::Match RunMatcher::longest_match(std::size_t begin, std::size_t end) {
  const auto first = known_places_.find(items_[begin].token);
  if (first == known_places_.end() || steps_left_ < 0) return {};
  Match match{1, first->second};
  for (; begin + match.length < end; ++match.length) {
    const auto breaks_off = [&](std::size_t place) {
      const Item& item = items_[place + match.length];
      return !item.is_known || item.token != items_[begin + match.length].token;
    };
    steps_left_ -= std::ssize(match.places);
    if (steps_left_ < 0) return {};
    if (std::ranges::all_of(match.places, breaks_off)) break;
    for (const std::size_t place : match.places) {
      if (!items_[place + match.length].is_known) match.rivals.emplace_back(place, match.length);
    }
    std::erase_if(match.places, breaks_off);
  }
  std::erase_if(match.rivals, [&](const auto& rival) { return 2 * rival.second < match.length; });

  // Neighbours can agree by chance, so they rule a place out only if another's agree for much longer.
  const auto score = [&](std::size_t place, std::size_t Agreement::* kind) {
    return agreement(begin - 1, place - 1, -1).*kind +
           agreement(begin + match.length, place + match.length, 1).*kind;
  };
  std::size_t best = 0;
  for (const std::size_t place : match.places) best = std::max(best, score(place, &Agreement::seen));
  steps_left_ -= static_cast<std::int64_t>(reach * match.places.size());
  std::erase_if(match.places,
                [&](std::size_t place) { return score(place, &Agreement::possible) + reach / 2 <= best; });
  return match;
}

}  // namespace kprof
