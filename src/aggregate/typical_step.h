#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "aggregate/pricing.h"

namespace kprof {

/// The step of median length, as boxes to draw. Their number is bounded, however many its launches are.
struct TypicalStep {
  struct Box : Interval {
    std::string_view kind;   ///< As on the critical path, or "op" or "wait".
    std::uint32_t name = 0;  ///< A place in `names`, like `kernel`.
    std::uint32_t kernel = 0;
    float efficiency = 0;
    std::uint32_t findings = 0;  ///< A bit for each of `findings` that acts on it.
    std::uint32_t count = 1;     ///< It stands for so many slight ones, and is named for the longest.
    bool is_of_step = true;
  };
  struct Row {
    replay::Lane lane;
    bool has_ops = false;  ///< It has a thread's ops, and not its tasks.
    std::vector<Box> boxes;
    std::vector<Interval> critical;
  };

  std::string file;
  std::optional<std::int64_t> rank;
  std::int64_t number = absent;
  Interval time{};
  Total in_collectives = 0;
  std::vector<Row> rows;
  std::vector<std::string> names;
  std::vector<std::string> findings;
};

TypicalStep typical_step_of(const Pricer& pricer, const std::vector<advice::Finding>& findings,
                            const std::string& file, std::optional<std::int64_t> rank);

}  // namespace kprof
