#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;
constexpr std::string_view product = "bf16[1000,1000] bf16[1000,1000]";  // 20 TFLOP/s in 100 µs

Activity& multiply(Scene& s, Nanoseconds time = 100 * us) {
  s.run("aten::mm", product, "nvjet", time);
  return s.trace().activities.back();
}

Scene on_h100() {
  Scene s;
  s.trace().devices.push_back({.name = "NVIDIA H100 80GB HBM3", .architecture = {Vendor::nvidia, 9, 0}});
  return s;
}

std::int64_t count_of(Anomaly anomaly, Scene& s) { return s.analyse().diagnostics.count(anomaly); }

TEST(LostWork, TheTimeOfAMissingKernelIsUnknownAndItsStepHasNoMfu) {
  Scene s = on_h100();
  s.step(0, [&] { multiply(s), s.lose_kernel(500 * us), multiply(s), s.wait(); });
  s.step(1, [&] { multiply(s), multiply(s), s.wait(); });
  const Rows rows = rows_of(s, "whole,unknown_ns,mfu_accuracy", "step");
  EXPECT_EQ(rows, (Rows{"no|500000|", "yes|0|exact"}));
}

TEST(LostWork, IdleTimeAfterTheNextSyncKeepsItsCause) {
  Scene s;
  s.step(0, [&] {
    s.launch("k"), s.lose_kernel(100 * us), s.wait("cudaDeviceSynchronize");
    s.range("next_batch", [&] { s.pause(900 * us); });
    s.launch("k");
  });
  EXPECT_EQ(rows_of(s, "unknown_ns,idle_data_ns", "step"), Rows{"100010|900010"});
}

TEST(LostWork, LaunchesIntoACaptureAndDriverCallsInsideTheRuntimesAreNotMissing) {
  Scene s;
  s.wait("cudaStreamBeginCapture"), s.lose_kernel(), s.wait("cudaStreamEndCapture");
  s.lose_kernel();
  const ApiCall outer = s.trace().api_calls.back();
  s.launch("k");
  ApiCall& inner = s.trace().api_calls.back();
  std::tie(inner.start, inner.end, inner.name) = std::tuple(outer.start + 1, outer.end - 1, outer.name);
  s.lose_kernel();
  EXPECT_EQ(count_of(Anomaly::missing_kernels, s), 1);
}

TEST(LostWork, ACallThatLostOneOfItsKernelsHasNoRate) {
  Scene s;
  multiply(s);
  s.op("aten::mm", product, [&] { s.lose_kernel(), s.launch("nvjet_tail", 1 * us); });
  EXPECT_EQ(rows_of(s, "duration_ns,flops,tflops", "op"), Rows{"101000|4000000000|20"});
}

TEST(LostWork, LostTimesStayOutOfRates) {
  Scene s;
  multiply(s);
  multiply(s, 0).start.reset();
  multiply(s, 0);
  multiply(s, 100 * us + 1).duration = 100 * us;
  s.launch("k", 1);
  EXPECT_EQ(rows_of(s, "launches,flops,tflops", "op").front(), "4|8000000000|20");
}

TEST(LostWork, ADurationThatOverrunsItsStreamIsInTheTotalsOnly) {
  Scene s;
  for (int i = 0; i < 4; ++i) multiply(s);
  s.trace().activities.at(1).duration = 5'000'000 * us;
  EXPECT_EQ(rows_of(s, "duration_ns,tflops,wall_ns,unknown_ns", "step"), Rows{"5000300000|20|400000|100000"});
}

TEST(LostWork, SoIsOneThatOutlastsASyncOrBeginsLongBeforeItsLaunch) {
  for (const Nanoseconds shift : {0, -5'000'000}) {
    Scene s;
    s.pause(9'000'000 * us);
    Activity& kernel = multiply(s);
    kernel.duration = 5'000'000 * us;
    *kernel.start += shift * us;
    s.wait("cudaDeviceSynchronize");
    EXPECT_EQ(count_of(Anomaly::impossible_duration, s), 1) << shift;
  }
}

TEST(LostWork, KernelsThatOverlapTheNextALittleAreSound) {
  Scene s;
  for (int i = 0; i < 4; ++i) multiply(s).duration = 120 * us;
  s.wait("cudaDeviceSynchronize");
  EXPECT_EQ(count_of(Anomaly::impossible_duration, s), 0);
}

TEST(LostWork, AStartFarFromItsLaunchDoesNotStretchItsStep) {
  for (const Nanoseconds shift : {-3'600'000'000, 3'600'000'000}) {
    Scene s;
    s.pause(4'000'000'000 * us);
    s.step(0, [&] {
      for (int i = 0; i < 4; ++i) multiply(s);
      s.wait();
    });
    *s.trace().activities.at(1).start += shift * us;
    Analysis analysis = s.analyse();
    EXPECT_EQ(analysis.diagnostics.count(Anomaly::impossible_start), 1) << shift;
    EXPECT_EQ(rows_of(std::move(analysis), "whole,duration_ns,wall_ns,unknown_ns", "step"),
              Rows{"no|400000|400045|100000"});
  }
}

TEST(LostWork, AnErrorThatAllStartsShareIsTheClocks) {
  for (const Nanoseconds shift : {-900'000, 900'000}) {
    Scene s;
    s.pause(1'000'000 * us);
    for (int i = 0; i < 4; ++i) *multiply(s).start += shift * us;
    s.wait("cudaDeviceSynchronize");
    EXPECT_EQ(count_of(Anomaly::impossible_start, s), 0) << shift;
  }
}

TEST(LostWork, ADurationTooShortForItsWorkStaysOutOfRates) {
  Scene s;
  multiply(s), multiply(s, 1), multiply(s);
  s.launch("ncclDevKernel_AllReduce", 0);
  Analysis analysis = s.analyse();
  EXPECT_EQ(analysis.diagnostics.count(Anomaly::impossible_duration), 2);
  EXPECT_EQ(rows_of(std::move(analysis), "duration_ns,tflops", "op").front(), "200001|20");
}

/// A step for each string, which replays a graph with a kernel for each letter.
Rows whole_steps(const std::vector<std::string>& replays, std::int64_t graph) {
  Scene s;
  for (int step = 0; const std::string& kernels : replays) {
    s.step(step++, [&] {
      s.record().kind = ApiCall::Kind::graph_launch;
      for (const char name : kernels) {
        Activity& kernel = s.recorded_kernel(std::string{name});
        kernel.in_graph = true;
        kernel.graph = graph;
      }
      s.launch("update"), s.wait();
    });
  }
  return rows_of(s, "whole", "step");
}

TEST(LostWork, AReplayThatLacksSomeOfItsGraphsKernelsIsNotWhole) {
  for (const std::int64_t graph : {0, 5}) {
    EXPECT_EQ(whole_steps({"abcb", "acb", "abcb"}, graph), (Rows{"yes", "no", "yes"}));
    EXPECT_EQ(whole_steps({"abcb", "bcb", "abcb"}, graph), (Rows{"yes", "no", "yes"}));
  }
}

TEST(LostWork, AReplayOfAnotherGraphIsWhole) {
  EXPECT_EQ(whole_steps({"abcd", "axc", "abcd"}, 0), Rows(3, "yes"));
  EXPECT_EQ(whole_steps({"abcd", "ac", "ac", "abcd"}, 0), Rows(4, "yes"));
}

TEST(LostWork, InAFileThatIsCutShortNoStepIsWholeThatLacksOneThreadsLaunches) {
  Scene s;
  for (int step = 0; step < 4; ++step) {
    s.step(step, [&] {
      multiply(s), s.wait();
      s.on_thread({1, 2});
      s.op("aten::mm", product, [&] { step == 0 ? (s.launch("nvjet"), s.wait()) : s.pause(us); });
      s.on_thread({1, 1});
    });
  }
  s.trace().diagnostics.note(Anomaly::cut_short, "");
  EXPECT_EQ(rows_of(s, "whole", "step"), (Rows{"yes", "no", "no", "no"}));
}

TEST(LostWork, OpsThatOnlyQueueWorkHaveNoRates) {
  Scene launches;
  launches.op("aten::mm", product, [&] { launches.lose_kernel(), launches.pause(100 * us); });
  EXPECT_EQ(rows_of(launches, "flops,tflops", "op"), Rows{"2000000000|"});

  Scene too_fast;
  too_fast.op("aten::mm", "bf16[10000,10000] bf16[10000,10000]", [&] { too_fast.pause(50 * us); });
  EXPECT_EQ(rows_of(too_fast, "tflops,gbytes_per_s", "op"), Rows{"|"});

  Scene on_cpu;
  on_cpu.op("aten::mm", product, [&] { on_cpu.pause(2000 * us - 10); });
  EXPECT_EQ(rows_of(on_cpu, "tflops", "op"), Rows{"1"});
}

TEST(Rates, FarAboveThePeakAreEmptyWithTheirCause) {
  Scene s = on_h100();
  s.run("aten::mm", "bf16[10000,10000] bf16[10000,10000]", "nvjet", 100 * us);
  EXPECT_EQ(rows_of(s, "tflops,efficiency,above_limit"), Rows{"||peak"});
}

TEST(Rates, DoNotComeFromASliverOfAGroup) {
  for (const auto& [unmodelled, rate] : {std::pair(90, "20"), std::pair(110, "")}) {
    Scene s;
    multiply(s);
    s.launch("nvjet", unmodelled * us);
    EXPECT_EQ(rows_of(s, "tflops", "family"), Rows{rate});
  }
}

}  // namespace
}  // namespace kprof
