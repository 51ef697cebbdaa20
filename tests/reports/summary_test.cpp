#include "reports/pages/summary.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "tests/support/cells.h"

namespace kprof {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr Nanoseconds ms = 1'000'000;
constexpr std::string_view product = "bf16[1000,1000] bf16[1000,1000]";

std::string summary_of(Scene& s) {
  s.trace().devices.push_back({.name = "NVIDIA H100 80GB HBM3", .architecture = {Vendor::nvidia, 9, 0}});
  std::ostringstream out;
  print_summary({summary_needs(), {"test", s.analyse()}}, {.width = 400}, out);
  return out.str();
}

/// Each step multiplies for 2 ms, after whatever `before` does.
Scene steps(int count, const std::function<void(Scene&, int)>& before) {
  Scene s;
  for (int step = 0; step < count; ++step) {
    s.step(step, [&] {
      before(s, step);
      s.run("aten::mm", product, "nvjet", 2 * ms);
      s.wait();
    });
  }
  return s;
}

TEST(Summary, GivesTheMedianStepAndTheCauseOfAnOutlier) {
  Scene scene = steps(6, [](Scene& s, int step) {
    if (step == 3) s.range("write_logs", [&] { s.pause(88 * ms); });
  });
  const std::string text = summary_of(scene);
  EXPECT_THAT(text, HasSubstr("A step takes 2.00 ms (median of 5, without slow step 3)"));
  EXPECT_THAT(
      text, HasSubstr("Step 3 takes 90.0 ms, 90.0% of all the steps' time: it spends 88.0 ms more than usual "
                      "waiting for the host, in write_logs."));
  EXPECT_THAT(text, Not(HasSubstr("up to")));
}

TEST(Summary, StallsThatRecurStayInTheAdvice) {
  Scene scene = steps(12, [](Scene& s, int step) {
    if (step % 4 == 3) s.range("next_batch", [&] { s.pause(8 * ms); });
  });
  const std::string text = summary_of(scene);
  EXPECT_THAT(text, HasSubstr("A step takes 2.00 ms (median of 12; the mean is 4.00 ms)"));
  EXPECT_THAT(text, HasSubstr("The mean includes slow steps 3, 7, 11."));
  EXPECT_THAT(text,
              HasSubstr("The GPU waits for data: up to 2.18 ms per step"));  // three in 11 intervals
}

TEST(Summary, ItsTablesArePerStepWithoutWarmUp) {
  Scene scene = steps(4, [](Scene& s, int step) {
    if (step == 0) s.run("aten::normal_", "f32[1000]", "initialise", 50 * ms);
  });
  const std::string text = summary_of(scene);
  EXPECT_THAT(text, HasSubstr("58.0 ms of GPU time"));
  EXPECT_THAT(text, ContainsRegex("Calls/step +Time/step +Share[^\n]*\ngemm +1 +2.00 ms +100%"));
  EXPECT_THAT(text, Not(HasSubstr("normal_")));
}

TEST(Summary, TellsOfALongStallInATraceWithoutSteps) {
  Scene s;
  s.run("aten::mm", product, "nvjet", ms);
  s.op("mine::experts", "", [&] { s.pause(300 * ms), s.launch("k"); });
  EXPECT_THAT(
      summary_of(s),
      ContainsRegex("1. The GPU waits for other work on the host: up to 299 ms[^\n]*\n[^\n]*mine::experts"));
}

TEST(Summary, WithoutStepsTheUsersOwnCodeIsAStallButGetsNoAdvice) {
  Scene s;
  s.run("aten::mm", product, "nvjet", ms);
  s.op("mine::experts", "", [&] { s.pause(100 * ms), s.launch("k"); });
  s.range("set_up", [&] { s.pause(900 * ms); });
  s.launch("k");
  const std::string text = summary_of(s);
  EXPECT_THAT(text,
              HasSubstr("The largest stall: the GPU spends 900 ms (90.0%) waiting for the host, in set_up."));
  EXPECT_THAT(text, HasSubstr("other work on the host: up to 100 ms"));
}

TEST(Summary, TellsOfTheLargestStallThatNoAdviceIsAbout) {
  Scene scene = steps(1, [](Scene& s, int) { s.launch("k"), *s.launch("k").start += ms; });
  scene.trace().activities.back().start = 3 * ms;
  EXPECT_THAT(summary_of(scene), HasSubstr("The largest stall: the GPU spends 2.97 ms per step (59.4%) idle, "
                                           "for no cause that the trace shows."));
}

TEST(Marks, StandBeforeEveryFigureThatIsMadeFromAGuess) {
  const auto scene = [] {
    Scene s;
    s.step(0, [&] {
      s.run("aten::mm", "?[1000,1000] ?[1000,1000]", "ampere_bf16_s16816gemm_bf16_128x128", ms / 10);
    });
    return s;
  };
  Scene for_summary = scene();
  const std::string text = summary_of(for_summary);
  EXPECT_THAT(text, HasSubstr("MFU ~2.0%"));
  EXPECT_THAT(text, ContainsRegex("gemm +1 +100 µs +100% +~20.0 +~60.0 +~2.0%"));

  for (const char* by : {"launch", "op", "module"}) {
    const Source source{"test", scene().analyse()};
    for (const Format& format : all_formats()) {
      std::ostringstream out;
      with_table(source, by, {"duration_ns,tflops,accuracy"}, {},
                 [&](const Table& table) { format.print(table, {}, out); });
      EXPECT_THAT(out.str(), HasSubstr(format.is_for_people ? "~20.0" : "assumed"))
          << by << ' ' << format.name;
      EXPECT_THAT(out.str(), Not(HasSubstr("~100"))) << by << ' ' << format.name;
    }
  }
}

}  // namespace
}  // namespace kprof
