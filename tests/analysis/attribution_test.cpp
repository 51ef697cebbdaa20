#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <random>

#include "tests/support/cells.h"

namespace kprof {
namespace {

TEST(Attribution, TheInnermostOpIsTheOpAndTheOutermostTheCaller) {
  Scene s;
  s.op("aten::linear", "", [&] {
    s.op("aten::matmul", "", [&] {
      s.op("aten::t", "");
      s.run("aten::mm", "");
      s.launch("after");
    });
  });
  EXPECT_EQ(rows_of(s, "op,caller,attribution"),
            (Rows{"aten::mm|aten::linear|launch", "aten::matmul|aten::linear|launch"}));
}

TEST(Attribution, KernelsWithoutALaunchOrAnOpKeepTheirRows) {
  Scene s;
  s.orphan_kernel("queued_earlier", 5).correlation = 284;
  s.launch("outside", 7);
  EXPECT_EQ(rows_of(s, "kernel,duration_ns,attribution,status,flops,reason"),
            (Rows{"queued_earlier|5|none|unattributed||its launch is not in the trace",
                  "outside|7|none|unattributed||launched outside any op"}));
}

TEST(Attribution, AnOpOnAnotherThreadDoesNotEncloseALaunch) {
  Scene s;
  s.op("aten::mm", "", [&] {
    s.on_thread({1, 2});
    s.launch("k");
  });
  EXPECT_EQ(rows_of(s, "op,thread"), Rows{"|2"});
}

TEST(Attribution, ACorrelationIdCountsWithinItsProcess) {
  Scene s;
  for (const std::int64_t process : {10, 20}) {
    s.on_thread({process, 1});
    s.op(process == 10 ? "first" : "second", "", [&] { s.record().correlation = 5; });
  }
  for (const std::int64_t process : {20, 10}) {
    Activity& kernel = s.orphan_kernel("k");
    kernel.correlation = 5;
    kernel.process = process;
  }
  EXPECT_EQ(rows_of(s, "op,process"), (Rows{"second|20", "first|10"}));
}

TEST(Attribution, ARepeatedCorrelationIdMeansTheLatestCallBeforeTheKernel) {
  Scene s;
  s.op("earlier", "", [&] { s.record().correlation = 5; });
  s.op("latest", "", [&] { s.record().correlation = 5; });
  s.orphan_kernel("k").correlation = 5;
  s.op("afterwards", "", [&] { s.record().correlation = 5; });
  EXPECT_EQ(rows_of(s, "op"), Rows{"latest"});
}

TEST(Attribution, TheExternalIdLinksThreadsThatAreNumberedDifferently) {
  Scene s;
  s.op("triton_poi_fused_0", "", [&] {
     s.on_thread({9, 9});
     s.launch("k").external_id = 40;
   }).external_id = 40;
  EXPECT_EQ(rows_of(s, "op"), Rows{"triton_poi_fused_0"});
}

TEST(Attribution, AnExternalIdThatHitsAnUnrelatedOpIsIgnored) {
  Scene s;
  s.op("finished_earlier", "").external_id = 40;
  s.launch("k").external_id = 40;
  s.op("on_another_thread", "", [&] {
     s.on_thread({1, 2});
     Activity& kernel = s.launch("k");
     kernel.external_id = kernel.correlation;
   }).external_id = 2;
  EXPECT_EQ(rows_of(s, "op"), (Rows{"", ""}));
}

TEST(Attribution, RoundedTimesThatTouchDoNotMoveALaunchToItsNeighbour) {
  Scene s;
  s.run("launcher", "");
  const ApiCall record = s.trace().api_calls.back();
  Span& before = s.op("empty_and_just_before", "");
  before.start = before.end = record.start;
  s.trace().spans.front().end = record.end - 1;
  EXPECT_EQ(rows_of(s, "op"), Rows{"launcher"});
}

TEST(Attribution, AGraphsKernelsAreNotChargedToTheOpThatReplaysIt) {
  Scene s;
  s.op("aten::mm", "f32[2,2] f32[2,2]", [&] {
    s.record().kind = ApiCall::Kind::graph_launch;
    s.recorded_kernel("ampere_sgemm_64x64_nn");
    s.recorded_kernel("vectorized_elementwise_kernel");
  });
  EXPECT_EQ(rows_of(s, "op,attribution,status,family,flops"),
            (Rows{"aten::mm|graph|unattributed|gemm|", "aten::mm|graph|unattributed|pointwise|"}));
}

TEST(Attribution, EachReplayOfACapturedOpIsACall) {
  Scene s;
  s.op("aten::mm", "f32[2,2] f32[2,2]", [&] { s.record(); });
  for (const char* step : {"ProfilerStep#1", "ProfilerStep#2"}) {
    s.range(step, [&] {
      s.record().kind = ApiCall::Kind::graph_launch;
      s.recorded_kernel("k").capture = ApiCallId(0);
    });
  }
  EXPECT_EQ(rows_of(s, "op,attribution,call_id,step,flops"),
            (Rows{"aten::mm|graph|0|1|16", "aten::mm|graph|1|2|16"}));
}

TEST(Attribution, AStepCoversTheBackwardThreadAndIsNoRange) {
  Scene s;
  s.range("ProfilerStep#4", [&] {
    s.range("encoder", [&] { s.run("aten::mm", ""); });
    s.range("Optimizer.step#SGD.step", [&] { s.run("aten::add_", ""); });
    s.on_thread({1, 2});
    s.op("MmBackward0", "", [&] { s.run("aten::mm", ""); });
  });
  s.run("aten::mm", "");
  EXPECT_EQ(rows_of(s, "step,range,direction"),
            (Rows{"4|encoder|forward", "4|Optimizer.step#SGD.step|", "4||backward", "||forward"}));
}

TEST(Attribution, ARangeInsideAStepIsNoStepWhateverItsName) {
  for (const char* outer : {"ProfilerStep#3", "step 3"}) {
    Scene s;
    s.range(outer, [&] {
      s.range("iter_0", [&] { s.run("aten::mm", ""); });
      s.run("aten::mm", "");
    });
    EXPECT_EQ(rows_of(s, "step,range"), (Rows{"3|iter_0", "3|"}));
  }
}

TEST(Attribution, WithoutGpuWorkEachOpGetsItsSelfTime) {
  Scene s;
  s.op("outer", "", [&] {
    s.op("first", "");
    s.op("second", "");
  });
  EXPECT_EQ(rows_of(s, "kind,op,duration_ns"), (Rows{"host|outer|30", "host|first|10", "host|second|10"}));
}

/// Random nested ops, each of which may launch kernels that are named after it.
void grow(Scene& s, int depth, int& ops, Rows& expected) {
  const std::string name = "op" + std::to_string(++ops);
  s.op(name, "", [&] {
    for (int children = *rc::gen::inRange(1, 4); children > 0; --children) {
      if (depth < 4 && *rc::gen::arbitrary<bool>()) {
        grow(s, depth + 1, ops, expected);
      } else {
        s.launch(name);
        expected.push_back(fmt::format("{0}|{0}", name));
      }
    }
  });
}

RC_GTEST_PROP(Attribution, FindsEachKernelsOpWhateverTheOrderOfEvents, (std::uint32_t seed)) {
  Scene s;
  Rows expected;
  int ops = 0;
  for (const std::int64_t thread : {1, 2, 1}) {
    s.on_thread({1, thread});
    grow(s, 0, ops, expected);
  }
  std::mt19937 random(seed);
  std::ranges::shuffle(s.trace().spans, random);
  std::ranges::shuffle(s.trace().api_calls, random);
  std::ranges::shuffle(s.trace().activities, random);
  RC_ASSERT(rows_of(s, "kernel,op") == expected);
}

}  // namespace
}  // namespace kprof
