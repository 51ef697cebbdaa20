#include "reports/stragglers.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/scene.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;

/// Each rank computes for its time in each step, and then all meet in a collective. Every host has its own
/// clock.
RankComparison compare(const std::vector<std::vector<Nanoseconds>>& compute_by_step,
                       int extra_collectives_on_rank_0 = 0, bool has_ranks = true) {
  Digest digest({});
  for (std::size_t rank = 0; rank < compute_by_step.front().size(); ++rank) {
    Scene s;
    if (has_ranks) s.trace().rank = rank;
    s.pause(static_cast<Nanoseconds>(rank * 7919 % 5) * 1'000'000'000);
    int number = 0;
    for (const std::vector<Nanoseconds>& times : compute_by_step) {
      s.step(number++, [&] {
        s.launch("k", times[rank] * us);
        s.launch("ncclDevKernel_AllReduce", (std::ranges::max(times) - times[rank] + 50) * us);
        for (int i = 0; rank == 0 && i < extra_collectives_on_rank_0; ++i)
          s.launch("ncclDevKernel_SendRecv", 0);
      });
    }
    digest.merge(Digest({}, {"job/" + std::to_string(rank) + ".sqlite", s.analyse()}), {});
  }
  return compare_ranks(digest);
}

TEST(Stragglers, TheRankThatOthersWaitForIsNamedWithItsCause) {
  const RankComparison result = compare({{1000, 1000, 1200, 1000}, {1000, 1000, 1200, 1000}});
  EXPECT_EQ(result.verdict,
            "Straggler: rank 2. The others wait 200 µs per step for it in collectives, in 2 of 2 steps. It "
            "computes 200 µs longer than they do.");
  EXPECT_TRUE(result.standings.at(0).wait == 200'000 && result.standings.at(2).wait == 0);
  EXPECT_EQ(result.notes.at(1), "Compute takes from 1.00 ms (rank 0) to 1.20 ms (rank 2), median 1.00 ms.");
}

TEST(Stragglers, TwoSlowRanksDoNotHideEachOther) {
  const RankComparison result = compare({{1000, 1200, 1000, 1210, 1000}});
  EXPECT_TRUE(result.verdict.starts_with("Possible straggler: rank 3.") &&
              result.verdict.ends_with("1 other rank is late too."));
  EXPECT_EQ(result.straggler, "");  // one step is too little for the advice to build on
}

TEST(Stragglers, WithoutRanksTheGpusAreCompared) {
  const RankComparison result = compare({{1000, 1200, 1000}, {1000, 1200, 1000}}, 0, false);
  EXPECT_EQ(result.straggler, "GPU 0 in 1.sqlite");
  EXPECT_TRUE(result.standings.empty());
}

TEST(Stragglers, JitterAndASlowStepThatMovesAroundNameNobody) {
  EXPECT_EQ(compare({{1000, 1010, 1005}, {1000, 1010, 1005}}).verdict, "");
  EXPECT_EQ(compare({{1300, 1000, 1000}, {1000, 1300, 1000}, {1000, 1000, 1300}, {1300, 1000, 1000}}).verdict,
            "");
}

TEST(Stragglers, OnlyRanksWithTheSameRoleAreCompared) {
  const RankComparison result = compare({{1500, 1000, 1000}}, 1);
  EXPECT_EQ(result.verdict, "");
  EXPECT_FALSE(result.standings.contains(0));
}

}  // namespace
}  // namespace kprof
