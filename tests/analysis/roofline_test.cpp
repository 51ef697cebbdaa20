#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

/// 2,000,000,000 FLOPs each.
constexpr std::string_view f32_product = "f32[1000,1000] f32[1000,1000]";
constexpr std::string_view bf16_product = "bf16[1000,1000] bf16[1000,1000]";
constexpr std::string_view convolution = "f32[1,1000,10,100] f32[1000,1000,1,1] [0] [1] [1] 1 0 0 1";

class RooflineTest : public testing::Test {
 protected:
  RooflineTest() {
    s.trace().devices = {{.name = "Round", .architecture = {Vendor::nvidia, 9, 0}}};
    knowledge.peaks.add("[Round]\nfp32 = 10\ntf32 = 50\nbf16 = 100\nmemory = 1000", "round.peaks");
  }

  Rows rows(std::string_view columns, std::string_view by = "launch") {
    return rows_of(s.analyse(knowledge), columns, by);
  }

  Scene s;
  Knowledge knowledge;
};

TEST_F(RooflineTest, ACallIsBoundByWhatTakesLongest) {
  s.run("aten::mm", bf16_product, "nvjet_tst", 40'000);
  s.run("aten::relu", "f32[1000,1000]", "k", 32'000);
  s.run("aten::relu", "f32[125]", "k", 4'000);
  s.op("aten::copy_", "", [&] { s.transfer(Activity::Kind::memcpy, "Memcpy HtoD (Pinned -> Device)", 100); });
  EXPECT_EQ(rows("bound,efficiency"), (Rows{"compute|0.5", "memory|0.25", "latency|0.00025", "|"}));
}

TEST_F(RooflineTest, F32IsHeldToTheTf32PeakOnlyWhereThatRan) {
  s.run("aten::mm", f32_product, "ampere_sgemm_128x64_nn", 400'000);
  s.run("aten::mm", f32_product, "cutlass_80_tensorop_s1688gemm_128x128", 80'000);
  EXPECT_EQ(rows("tensor_core,efficiency"), (Rows{"no|0.5", "yes|0.5"}));
}

TEST_F(RooflineTest, ARateBeyondTheOrdinaryCoresTurnsOnlyUnknownIntoYes) {
  s.run("aten::mm", f32_product, "triton_tem_fused_mm_0", 80'000);
  s.run("aten::mm", bf16_product, "triton_tem_fused_mm_0", 100'000);
  s.run("aten::mm", f32_product, "ampere_sgemm_128x64_nn", 100'000);
  s.run("aten::cudnn_convolution", convolution, "my_winograd_kernel", 100'000);
  EXPECT_EQ(rows("tensor_core,tensor_core_evidence,efficiency,above_limit"),
            (Rows{"yes|rate|0.5|", "unknown||0.2|", "no|name|2|peak", "unknown||2|winograd_or_fft"}));
}

TEST_F(RooflineTest, ARateAboveTheLimitGivesItsLikelyCause) {
  s.run("aten::relu", "f32[1000,1000]", "k", 4'000);
  s.run("aten::_flash_attention_forward",
        "bf16[9000,8,64] bf16[9000,8,64] bf16[9000,8,64] i32[9] i32[9] 8000 8000 0. 0", "custom", 100'000);
  EXPECT_EQ(rows("accuracy,tensor_core,above_limit,reason"),
            (Rows{"exact|unknown|cache|above the device's limit, probably because its data was in the cache",
                  "upper_bound|unknown|estimate|above the device's limit, so its cost, which is assumed or "
                  "an upper bound, is too high"}));
}

TEST_F(RooflineTest, MfuLeavesOutRecomputationAndHfuDoesNot) {
  s.range("ProfilerStep#1", [&] {
    s.run("aten::mm", bf16_product, "nvjet_tst", 30'000);
    s.run("aten::relu", "f32[1000,1000]", "k", 10'000);
    s.op("CheckpointFunctionBackward", "", [&] { s.run("aten::mm", bf16_product, "nvjet_tst", 39'975); });
  });
  EXPECT_EQ(rows("step,wall_ns,mfu,hfu", "step"), Rows{"1|80000|0.25|0.5"});
}

TEST_F(RooflineTest, MfuIsUnknownWhereMatrixWorkHasNoCost) {
  s.run("aten::mm", bf16_product, "nvjet_tst", 40'000);
  s.run("aten::mm", "", "nvjet_tst", 40'000);
  EXPECT_EQ(rows("mfu", "step"), Rows{""});
}

TEST_F(RooflineTest, MfuIsUnknownWhereAnUnknownKernelMayBeMatrixWork) {
  s.run("aten::mm", bf16_product, "nvjet_tst", 40'000);
  s.run("my::op", "", "_fwd_kernel", 40'000);
  EXPECT_EQ(rows("mfu", "step"), Rows{""});
}

TEST_F(RooflineTest, DataThatNoCacheHoldsIsNotBlamedOnTheCache) {
  s.run("aten::relu", "f32[1000,100000]", "k", 400'000);
  EXPECT_EQ(rows("above_limit"), Rows{"peak"});
}

TEST_F(RooflineTest, CopiesOverALinkDoNotBorrowAnotherCopysEfficiency) {
  s.op("aten::copy_", "",
       [&] { s.transfer(Activity::Kind::memcpy, "Memcpy HtoD (Pinned -> Device)", 100).duration = 9000; });
  s.op("aten::copy_", "", [&] { s.transfer(Activity::Kind::memcpy, "Memcpy DtoD (Device -> Device)", 100); });
  EXPECT_EQ(rows("params,bound", "op"), (Rows{"copy=HtoD,size=100|", "copy=DtoD,size=100|latency"}));
}

TEST_F(RooflineTest, AnUnknownDeviceHasRatesButNoEfficiency) {
  s.trace().devices.front().name = "Unheard of";
  s.run("aten::mm", bf16_product, "nvjet_tst", 40'000);
  EXPECT_EQ(rows("tflops,bound,efficiency"), Rows{"50||"});
}

TEST_F(RooflineTest, ACollectiveHasBandwidthsInstead) {
  s.run("record_param_comms",
        "collective='allreduce' element_type='Half' in_elements=2000 out_elements=2000 group_size=4",
        "ncclDevKernel_Generic", 1000);
  EXPECT_EQ(rows("family,message_bytes,alg_gbytes_per_s,bus_gbytes_per_s,efficiency", "op"),
            Rows{"communication|4000|4|6|"});
}

}  // namespace
}  // namespace kprof
