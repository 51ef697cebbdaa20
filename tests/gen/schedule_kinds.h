#pragma once

#include <algorithm>
#include <set>

#include "gen/schedule.h"

namespace kprof::gen {

/// The most promising of each kind. Schedules of one kind have the same code, but for the constants that give
/// their stages, their order and their number of parts.
inline Candidates one_of_each_kind(const Candidates& candidates) {
  std::set<std::string> kinds;
  Candidates firsts;
  for (const Candidate& candidate : candidates) {
    Schedule kind = candidate.schedule;
    kind.stages = kind.order = 0;
    for (int* parts : {&kind.split, &kind.stream_k}) *parts = std::min(*parts, 1);
    if (!candidate.is_last_resort && kinds.insert(to_text(kind)).second) firsts.push_back(candidate);
  }
  return firsts;
}

}  // namespace kprof::gen
