
#include <gtest/gtest.h>

#include <algorithm>

#include "reports/pages/sentences.h"
#include "tests/support/scene.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;

/// For each rank, how long it computes before a collective.
using Arrivals = std::vector<Nanoseconds>;

struct Job {
  std::vector<Arrivals> collectives;
  std::size_t per_step = 1;  ///< Zero for a trace without steps.
  std::vector<std::size_t> ranks_with_a_further_collective;
  bool has_ranks = true;
};

struct Outcome {
  std::map<std::int64_t, RankWait> waits;
  std::string straggler;
  std::string verdict;
  std::vector<std::string> notes;
};

Outcome outcome_of(const Digest& digest) {
  const RankComparison ranks = compare_ranks(digest);
  return {ranks.waits, ranks.stragglers.empty() ? "" : name_of(ranks.stragglers.front(), digest),
          straggler_line(ranks, digest), rank_notes(ranks, digest)};
}

/// Every host has its own clock.
Outcome compare(const Job& job) {
  Digest digest({});
  for (std::size_t rank = 0; rank < job.collectives.front().size(); ++rank) {
    Scene s;
    if (job.has_ranks) s.trace().rank = rank;
    s.pause(static_cast<Nanoseconds>(rank * 7919 % 5) * 1'000'000'000);
    const auto run = [&](std::span<const Arrivals> collectives) {
      for (const Arrivals& times : collectives) {
        s.launch("k", times[rank] * us);
        s.launch("ncclDevKernel_AllReduce", (std::ranges::max(times) - times[rank] + 50) * us);
      }
      if (std::ranges::count(job.ranks_with_a_further_collective, rank) > 0)
        s.launch("ncclDevKernel_SendRecv", 1);
    };
    if (job.per_step == 0) run(job.collectives);
    for (std::size_t i = 0; job.per_step > 0 && i < job.collectives.size(); i += job.per_step)
      s.step(static_cast<int>(i / job.per_step),
             [&] { run(std::span(job.collectives).subspan(i, job.per_step)); });
    digest.merge(Digest({}, {"job/" + std::to_string(rank) + ".sqlite", s.analyse()}));
  }
  return outcome_of(digest);
}

std::vector<Arrivals> repeated(std::size_t count, const Arrivals& arrivals) { return {count, arrivals}; }

/// A letter for each rank: y, n, or ? for an empty cell.
std::string marks_of(const Outcome& result) {
  std::string marks;
  for (const auto& [rank, wait] : result.waits) {
    marks.resize(static_cast<std::size_t>(rank) + 1, '?');
    if (wait.is_straggler) marks.back() = *wait.is_straggler ? 'y' : 'n';
  }
  return marks;
}

TEST(Stragglers, TheRankThatOthersWaitForIsNamedWithItsCause) {
  const Outcome result = compare({repeated(2, {1000, 1000, 1200, 1000})});
  EXPECT_EQ(result.verdict,
            "Straggler: rank 2. The others wait 200 µs per step for it in collectives, in 2 of 2 steps. It "
            "computes 200 µs longer than they do.");
  EXPECT_EQ(marks_of(result), "nnyn");
  EXPECT_TRUE(result.waits.at(0).wait == 200'000 && result.waits.at(2).wait == 0);
  EXPECT_EQ(result.notes.at(1), "Compute takes from 1.00 ms (rank 0) to 1.20 ms (rank 2), median 1.00 ms.");
}

TEST(Stragglers, OneOfTwoRanksOrHalfOfManyCanBeLate) {
  EXPECT_TRUE(compare({repeated(3, {1000, 1200})}).waits.at(1).lateness == 200'000);
  EXPECT_EQ(marks_of(compare({repeated(3, {1200, 1200, 1000})})), "yyn");
  const Outcome half = compare({repeated(3, {1000, 1200, 1000, 1210})});
  EXPECT_EQ(marks_of(half), "nyny");
  EXPECT_TRUE(half.verdict.starts_with("Straggler: rank 3.") &&
              half.verdict.ends_with("They also wait for rank 1."));
}

TEST(Stragglers, OneThatIsVeryLateNowAndThenIsNamed) {
  std::vector<Arrivals> collectives = repeated(10, {1000, 1000, 1000});
  collectives[3][1] = 9000;
  EXPECT_EQ(marks_of(compare({collectives})), "nnn");
  collectives[6][1] = collectives[9][1] = 9000;
  EXPECT_EQ(marks_of(compare({collectives})), "nyn");
}

TEST(Stragglers, WithoutRanksTheGpusAreCompared) {
  const Outcome result = compare({.collectives = repeated(2, {1000, 1200, 1000}), .has_ranks = false});
  EXPECT_EQ(result.straggler, "GPU 0 in 1.sqlite");
  EXPECT_TRUE(result.waits.empty());
}

TEST(Stragglers, JitterIsNoWaiting) {
  EXPECT_EQ(compare({repeated(2, {1000, 1010, 1005})}).notes.back(),
            "No rank keeps the others waiting, step after step.");
}

TEST(Stragglers, WaitingThatNoRankStandsOutForIsStillTold) {
  const Outcome moving =
      compare({{{1300, 1000, 1000}, {1000, 1300, 1000}, {1000, 1000, 1300}, {1300, 1000, 1000}}});
  EXPECT_EQ(marks_of(moving), "nnn");
  EXPECT_TRUE(moving.notes.back().starts_with("No rank stands out"));
  EXPECT_EQ(compare({repeated(3, {1200, 1200, 1000, 1200})}).notes.back(),
            "No rank stands out as late step after step, but rank 2 waits 200 µs per step for others.");
}

TEST(Stragglers, TheFirstCollectiveOfATraceIsNoEvidence) {
  const Arrivals skewed{5000, 1000};
  const Arrivals even{1000, 1000};
  for (const std::size_t per_step : {0, 5}) {
    const Outcome result = compare({{skewed, even, even, even, even}, per_step});
    EXPECT_TRUE(result.waits.empty());
    EXPECT_TRUE(result.verdict.empty() && result.notes.back().starts_with("No straggler can be named"));
  }
  EXPECT_TRUE(compare({{skewed, skewed, skewed, skewed, even}, 5}).waits.empty());
  EXPECT_EQ(marks_of(compare({{{1300, 1000}, even}})), "nn");
  EXPECT_EQ(marks_of(compare({{{1300, 1000}, {1000, 1300}, {1000, 1300}}})), "ny");
  EXPECT_EQ(marks_of(compare({{even, {1000, 1300}}})), "n?");
}

TEST(Stragglers, ARankThatIsLateAllThroughOneStepIsNamed) {
  for (const std::size_t per_step : {0, 9}) {
    const Outcome result = compare({repeated(9, {1000, 1500, 1000}), per_step});
    EXPECT_EQ(marks_of(result), "?y?");
    EXPECT_EQ(result.straggler, "rank 1");
  }
}

TEST(Stragglers, OnlyRanksWithTheSameRoleAreCompared) {
  const Outcome alone = compare({repeated(3, {1500, 1000, 1000}), 1, {0}});
  EXPECT_EQ(marks_of(alone), "?nn");
  EXPECT_EQ(
      alone.notes.back(),
      "None of the ranks that can be compared is late. No other rank has as many collectives as rank 0, "
      "which cannot be judged.");
  EXPECT_TRUE(compare({repeated(3, {1500, 1500, 1000, 1000}), 1, {0, 1}})
                  .notes.back()
                  .ends_with("groups are not compared."));
}

TEST(Stragglers, AReceiveThatComputeHidesIsNoWaiting) {
  Digest digest({});
  for (const int rank : {0, 1}) {
    Scene s;
    s.trace().rank = rank;
    for (int step = 0; step < 3; ++step) {
      s.step(step, [&] {
        const auto start = s.launch("k", 1000 * us).start;
        Activity& receive = s.launch("ncclDevKernel_SendRecv", 0);
        receive.start = start;
        receive.duration = (rank == 0 ? 900 : 10) * us;
        receive.stream = 20;
      });
    }
    digest.merge(Digest({}, {std::to_string(rank), s.analyse()}));
  }
  EXPECT_EQ(marks_of(outcome_of(digest)), "nn");
}

}  // namespace
}  // namespace kprof
