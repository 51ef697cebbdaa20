#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;
constexpr Nanoseconds ms = 1000 * us;

void place(Activity& activity, Nanoseconds start, std::int64_t stream) {
  activity.start = start;
  activity.stream = stream;
}

/// "cause|culprit|milliseconds" for each of a millisecond or more.
Rows idle_time(Scene& scene) {
  const Digest digest({idle_view().parts}, {"test", scene.analyse()});
  const Table table = idle_view().table(idle_view().schema.query({"cause,culprit,idle_ns"}), digest);
  Rows rows;
  for (std::size_t row = 0; row < table.row_count; ++row) {
    const Total time = (std::get<Total>(table.cell(row, 2)) + ms / 2) / ms;
    if (time > 0)
      rows.push_back(plain_text(table.cell(row, 0)) + "|" + plain_text(table.cell(row, 1)) + "|" +
                     plain_text(time));
  }
  return rows;
}

Rows warm_up_of(const std::vector<Nanoseconds>& steps) {
  Scene s;
  int number = 0;
  for (const Nanoseconds length : steps) s.step(number++, [&] { s.launch("k", length * ms); });
  return rows_of(s, "warm_up", "step");
}

TEST(Timeline, ComputeHidesCommunicationAndBothHideCopies) {
  Scene s;
  place(s.launch("gemm", 400), 1000, 1);
  place(s.launch("relu", 200), 1300, 2);
  place(s.launch("ncclDevKernel_AllReduce", 600), 1200, 3);
  place(s.transfer(Activity::Kind::memcpy, "Memcpy HtoD", 8), 1100, 4);
  place(s.launch("gemm", 50), 2450, 1);
  const Analysis analysis = s.analyse();
  std::vector<Nanoseconds> exposed;
  std::ranges::transform(analysis.launches, std::back_inserter(exposed), &Launch::exposed);
  EXPECT_EQ(exposed, (std::vector<Nanoseconds>{400, 300, 300, 100, 50}));
  const WallTime& time = analysis.windows.at(0).time;
  EXPECT_EQ((std::array{time[Use::compute], time[Use::communication], time[Use::copy], time.idle()}),
            (std::array<Total, 4>{550, 300, 300, 350}));
}

TEST(Timeline, PartsMatchACountOfEveryNanosecond) {
  EXPECT_TRUE(rc::check([] {
    constexpr std::array names{"gemm", "ncclDevKernel_AllReduce", "Memcpy HtoD"};
    Scene s;
    std::map<Nanoseconds, std::size_t> uses;  // the first of each nanosecond
    for (int step = 0, steps = *rc::gen::inRange(1, 5); step < steps; ++step) {
      const Scene::Body work = [&] {
        for (int i = *rc::gen::inRange(1, 6); i > 0; --i) {
          const auto use = *rc::gen::inRange<std::size_t>(0, 3);
          Activity& activity = s.launch(names[use], *rc::gen::inRange(0, 300));
          if (use == 2) activity.kind = Activity::Kind::memcpy;
          place(activity, s.trace().api_calls.back().end + *rc::gen::inRange(0, 400), i);
          for (Nanoseconds t = *activity.start; t < *activity.start + activity.duration; ++t)
            uses[t] = std::min(uses.try_emplace(t, use).first->second, use);
        }
      };
      *rc::gen::arbitrary<bool>() ? s.step(step, work) : work();
      s.pause(*rc::gen::inRange(0, 500));
    }
    WallTime counted;
    for (const auto& [time, use] : uses) ++counted.parts[use];
    WallTime found;
    for (const Window& window : s.analyse().windows) {
      RC_ASSERT(static_cast<std::int64_t>(window.time.total() - window.length) == 0);
      found += window.time;
    }
    RC_ASSERT(std::equal(counted.parts.begin(), counted.parts.begin() + 3, found.parts.begin()));
  }));
}

TEST(Timeline, AStepHasTheDeviceOnlyOnceEarlierWorkIsDone) {
  Scene s;
  s.pause(100);
  s.orphan_kernel("queued_earlier", 5 * ms);
  s.step(1, [&] { s.launch("a", 2 * ms); });
  s.step(2, [&] { s.launch("b", 2 * ms); });
  EXPECT_EQ(rows_of(s, "step,wall_ns,compute_ns,idle_ns", "step"),
            (Rows{"1|2000000|2000000|0", "2|2000000|2000000|0", "|5000000|5000000|0"}));
}

TEST(Timeline, APrefetchDoesNotMakeEarlierWorkPartOfAStep) {
  Scene s;
  s.pause(100);
  s.orphan_kernel("queued_earlier", ms);
  s.orphan_kernel("queued_earlier", 4 * ms);
  s.step(1, [&] {
    s.launch("a", 2 * ms);
    place(s.transfer(Activity::Kind::memcpy, "Memcpy HtoD", 8), 500, 9);
  });
  EXPECT_EQ(rows_of(s, "step,wall_ns", "step"), (Rows{"1|2000000", "|5000000"}));
}

TEST(Timeline, APauseBetweenStepsBelongsToTheNext) {
  Scene s;
  s.step(1, [&] { s.launch("a", us); });
  s.range("next_batch", [&] { s.pause(8 * ms); });
  s.step(2, [&] { s.launch("a", us); });
  EXPECT_EQ(idle_time(s), Rows{"data|next_batch|4"});
}

TEST(IdleTime, ShortGapsAreLaunchBound) {
  Scene s;
  for (int i = 0; i <= 100; ++i) {
    s.pause(51 * us);
    s.op("aten::linear", "", [&] { s.run("aten::addmm", "", "k", us); });
  }
  EXPECT_EQ(idle_time(s), Rows{"launch|aten::linear|5"});
}

TEST(IdleTime, TheGapsAfterASyncAreTheLaunches) {
  Scene s;
  s.launch("k", 2 * ms);
  s.op("aten::item", "", [&] { s.op("aten::_local_scalar_dense", "", [&] { s.wait(); }); });
  for (int i = 0; i < 100; ++i) {
    s.pause(51 * us);
    s.run("aten::relu", "", "k", us);
  }
  EXPECT_EQ(idle_time(s), Rows{"launch|aten::relu|5"});
}

TEST(IdleTime, LongGapsGoToWhatTheHostWasDoing) {
  Scene s;
  s.launch("k");
  s.range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", [&] { s.pause(9 * ms); });
  s.range("logging", [&] { s.pause(5 * ms); });
  s.launch("k");
  s.range("metrics", [&] { s.op("aten::sort", "", [&] { s.pause(3 * ms); }); });
  s.launch("k");
  EXPECT_EQ(idle_time(s), (Rows{"data|enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__|9",
                                "host|logging|5", "host|aten::sort|3"}));
}

TEST(IdleTime, TheHostIsNotBlamedForWorkThatItHadQueued) {
  Scene s;
  s.launch("k", ms);
  place(s.launch("k"), 8 * ms, 7);
  s.range("DataLoader", [&] { s.pause(9 * ms); });
  EXPECT_EQ(idle_time(s), Rows{"other||7"});
}

TEST(IdleTime, AThreadThatOnlyPrefetchesHoldsNothingUp) {
  Scene s;
  s.launch("k");
  s.on_thread({1, 2});
  s.range("DataLoader", [&] { s.pause(4 * ms); });
  s.on_thread({1, 1});
  s.launch("k");
  EXPECT_EQ(idle_time(s), Rows{"host||4"});
}

TEST(WarmUp, IsTheFirstStepsIfClearlySlowerThanAllTheRest) {
  EXPECT_EQ(warm_up_of({90, 30, 10, 11, 10}), (Rows{"yes", "yes", "no", "no", "no"}));
  EXPECT_EQ(warm_up_of({30, 10}), (Rows{"yes", "no"}));
  EXPECT_EQ(warm_up_of({15, 10}), (Rows{"no", "no"}));
  EXPECT_EQ(warm_up_of({30, 10, 30, 10}), Rows(4, "no"));
  EXPECT_EQ(warm_up_of({10, 30, 10, 10}), Rows(4, "no"));
}

TEST(WarmUp, IsKeptOutOfPerStepFigures) {
  Scene s;
  for (int step = 0; step < 3; ++step) s.step(step, [&] { s.launch("k", step == 0 ? 9 * ms : ms); });
  EXPECT_EQ(rows_of(s, "wall_ns,compute_ns,duration_ns", "rank"), Rows{"1000000|1000000|11000000"});
}

TEST(PeakMemory, IsThatOfTheStepThatTheHostWasIn) {
  Scene s;
  for (int step = 0; step < 3; ++step) {
    s.step(step, [&] {
      s.launch("k");
      const Nanoseconds now = s.trace().api_calls.back().start;
      for (const std::int64_t bytes : {100, 300 - step, 200}) {
        if (step < 2) s.trace().memory.push_back({now, 0, bytes, 512});
      }
      s.trace().memory.push_back({now, 1, 9999, 9999});
    });
  }
  EXPECT_EQ(rows_of(s, "peak_allocated_bytes,peak_reserved_bytes", "step"),
            (Rows{"300|512", "299|512", "|"}));
}

TEST(Direction, OpsBetweenBackwardAndTheOptimizerHaveNone) {
  Scene s;
  s.run("aten::mul", "").sequence = 1;
  s.op("MulBackward0", "", [&] { s.run("aten::mul", ""); }).sequence = 1;
  s.run("aten::_foreach_norm", "");
  s.range("Optimizer.step#SGD.step", [&] { s.run("aten::add_", ""); });
  s.run("aten::relu", "");
  EXPECT_EQ(rows_of(s, "direction"), (Rows{"forward", "backward", "", "", "forward"}));
}

TEST(Direction, AForwardPassBeforeALateOptimizerStaysForward) {
  Scene s;
  s.op("AddBackward0", "", [&] { s.run("aten::sum", ""); });
  s.run("aten::mul", "").sequence = 1;
  s.range("Optimizer.step#SGD.step", [&] { s.run("aten::add_", ""); });
  s.op("MulBackward0", "", [&] { s.run("aten::mul", ""); }).sequence = 1;
  EXPECT_EQ(rows_of(s, "direction"), (Rows{"backward", "forward", "", "backward"}));
}

}  // namespace
}  // namespace kprof
