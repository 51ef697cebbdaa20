#include <gtest/gtest.h>

#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

// The dense products have m = 2, n = 64 and k = 128.
constexpr std::int64_t flops = 32768;
constexpr std::int64_t input_and_result = 512 + 256;

TEST(LowBitGemm, EveryPackingOfFourBitWeightsCostsTheSame) {
  for (const auto& [op, arguments] : {
           std::pair{"_C::marlin_gemm",
                     "f16[2,128] None i32[8,128] None f16[1,64] None None i32[132] 7 2 64 128"},
           {"_C::marlin_gemm",
            "f16[2,128] f16[2,64] i32[8,128] None f16[1,64] None None i32[132] 7 2 64 128"},
           {"_C::gptq_marlin_gemm",
            "f16[2,128] i32[8,128] f16[1,64] i32[0] i32[0] i32[0] i32[128] 7 2 64 128"},
           {"_C::machete_mm", "f16[2,128] i32[16,64] 7 None f16[1,64] None 128"},
           {"_C::gptq_gemm", "f16[2,128] i32[16,64] i32[0] f16[1,64] i32[0] 1 4"},
           {"_C::awq_gemm", "f16[2,128] i32[128,8] f16[1,64] i32[0] 8"},
       }) {
    const Cost cost = cost_of(op, arguments);
    EXPECT_EQ(cost.work, (Work{flops, input_and_result + 4096 + 128})) << op;
    EXPECT_EQ(sizes_text(cost.problem), "m=2,n=64,k=128") << op;
    EXPECT_EQ(cost.dtype, Dtype::f16) << op;
  }
}

TEST(LowBitGemm, MarlinReadsTheOrderOfItsActivationsButNotItsLocks) {
  EXPECT_EQ(cost_of("_C::gptq_marlin_gemm", "f16[2,128] i32[8,128] f16[1,64] i32[128] i32[128] i32[128] 7")
                .work.bytes,
            input_and_result + 4096 + 128 + 2L * 512);
}

TEST(LowBitGemm, EightBitOperandsInAnyPlace) {
  for (const auto& [op, arguments] : {
           std::pair{"_C::cutlass_scaled_mm", "bf16[2,64] f8e4m3[2,128] f8e4m3[128,64] f32[] f32[] None"},
           {"sgl_kernel::fp8_scaled_mm", "f8e4m3[2,128] f8e4m3[128,64] f32[] f32[] 15 None"},
           {"sgl_kernel::bmm_fp8", "f8e4m3[1,2,128] f8e4m3[1,128,64] bf16[1,2,64] f32[] f32[] u8[99999] 7"},
           {"aiter::gemm_a8w8_ck", "f8e4m3[2,128] f8e4m3[64,128] f32[] f32[] bf16[2,64] None 0"},
           {"deep_gemm::fp8_fp4_gemm_nt", "f8e4m3[2,128] f32[] f8e4m3[64,128] f32[] bf16[2,64] None"},
           {"_rocm_C::wvSplitKQ", "f8e4m3[64,128] f8e4m3[2,128] bf16[2,64] f32[] f32[] 304"},
           {"_rocm_C::wvSplitKQ", "f8e4m3[64,128] f8e4m3[2,128] None bf16[2,64] f32[] f32[] 304"},
       }) {
    const Cost cost = cost_of(op, arguments);
    EXPECT_EQ(cost.work, (Work{flops, 256 + 8192 + 8 + 256})) << op;
    EXPECT_EQ(cost.accuracy, Accuracy::exact) << op;
  }
}

TEST(LowBitGemm, BytesOfFourBitFloatsHoldTwoEach) {
  for (const std::string weight : {"u8[48,64]", "u8[64,48]"}) {
    const Cost cost = cost_of("sglang::fp4_gemm", "u8[2,64] " + weight + " u8[2,8] u8[48,8] f32[] 15");
    EXPECT_EQ(cost.work, (Work{2L * 2 * 48 * 128, 128 + 3072 + 16 + 384 + 4 + 192}));
    EXPECT_EQ(cost.dtype, Dtype::f4x2);
  }
}

TEST(LowBitGemm, AResultTypeThatWasDroppedIsAssumed) {
  const Cost cost = cost_of("sgl_kernel::int8_scaled_mm", "i8[2,128] i8[128,64] f32[] f32[] None f16[64]");
  EXPECT_EQ(cost.work.bytes, 256 + 8192 + 8 + 128 + 256);
  EXPECT_EQ(cost.accuracy, Accuracy::assumed);
}

TEST(LowBitGemm, RefusesOperandsThatDoNotFit) {
  EXPECT_EQ(no_cost_of("_rocm_C::wvSplitK", "bf16[64,128] bf16[2,64]").reason, "the inner dimensions differ");
  EXPECT_EQ(no_cost_of("_C::machete_mm", "f16[2,128] i32[1,64]").reason, "the weight does not fit the input");
  EXPECT_EQ(no_cost_of("_C::marlin_gemm", "f16[2,128] i32[8,128]").reason, "no scales follow the weight");
  EXPECT_EQ(no_cost_of("_C::cutlass_scaled_mm", "f16[2,9] i8[2,128] i8[128,64]").reason,
            "the result does not fit the weight");
}

// There are 8 experts with a hidden size of 32 and a width of 16, and each token chooses 2.
const std::string weights = " bf16[8,32,32] bf16[8,32,16] ";

TEST(Experts, ALoneTokenReadsJustItsExperts) {
  const std::string call = "bf16[1,32]" + weights + "f32[1,2] i32[1,2]";
  const Cost cost = cost_of("vllm::fused_experts", call);
  EXPECT_EQ(cost.work, (Work{2L * 2 * 1536, 2 * 3072 + 64 + 64 + 16}));
  EXPECT_EQ(params_text(cost), "tokens=1,top_k=2,experts=8,hidden=32,width=16,dtype=bf16");
  EXPECT_EQ(cost.accuracy, Accuracy::exact);
  EXPECT_FALSE(cost.is_routed);
  EXPECT_TRUE(cost_of("vllm::fused_experts", call, {.world_size = 2}).is_routed);
  EXPECT_TRUE(cost_of("vllm::fused_experts", call + " i32[16]").is_routed);
}

TEST(Experts, ManyTokensMayReadThemAllAndEachProductIsAStage) {
  const Cost cost = cost_of("sglang::inplace_fused_experts", "bf16[10,32]" + weights + "f32[10,2] i32[10,2]");
  ASSERT_EQ(cost.stages.size(), 2U);
  EXPECT_EQ(cost.stages[0].work, (Work{2L * 20 * 1024, 640 + 16384 + 160}));
  EXPECT_EQ(cost.stages[1].work, (Work{2L * 20 * 512, 8192 + 640}));
  EXPECT_EQ(cost.work, cost.stages[0].work + cost.stages[1].work);
  EXPECT_EQ(cost.accuracy, Accuracy::upper_bound);
  EXPECT_TRUE(cost.is_routed);
}

TEST(Experts, PackingDoesNotChangeTheFlopsButAGateDoes) {
  const auto flops_of = [](std::string_view op, const std::string& up_and_down) {
    return cost_of(op, "bf16[3,32] " + up_and_down + " f32[3,2] i32[3,2]").work.flops;
  };
  EXPECT_EQ(flops_of("aiter::fused_moe_", "u8[8,32,16] u8[8,32,8]"), 2 * 6 * 1536);
  EXPECT_EQ(flops_of("vllm::fused_marlin_moe", "i32[8,2,64] i32[8,1,64]"), 2 * 6 * 1536);
  EXPECT_EQ(flops_of("vllm::fused_experts", "bf16[8,16,32] bf16[8,32,16]"), 2 * 6 * 1024);
}

TEST(Experts, MarlinMakesARowForEachChoice) {
  const std::string order = " i32[132] i32[64] i32[8] i32[1] f32[1,2] ";
  const Cost up =
      cost_of("_moe_C::moe_wna16_marlin_gemm", "f16[1,32] None i32[8,2,64] f16[8,1,32]" + order + "8 2 0");
  EXPECT_EQ(up.work, (Work{2L * 2 * 32 * 32, 64 + 2 * (512 + 64) + 128}));
  const Cost down = cost_of("_moe_C::moe_wna16_marlin_gemm",
                            "f16[2,16] f16[2,32] i32[8,1,64] f16[8,1,32]" + order + "8 1 1");
  EXPECT_EQ(down.work, (Work{2L * 2 * 32 * 16, 64 + 2 * (256 + 64) + 8 + 128}));
  EXPECT_FALSE(down.is_routed);
}

TEST(Experts, AProductHasTheRowsOfItsLongerSide) {
  const std::string order = "i32[64] i32[8] i32[1] ";
  EXPECT_EQ(cost_of("aiter::ck_moe_stage1", "bf16[3,32]" + weights + order + "bf16[3,2,16] 2").work,
            (Work{2L * 6 * 1024, 192 + 6 * 2048 + 192}));
  EXPECT_EQ(cost_of("aiter::ck_moe_stage2", "bf16[3,2,16]" + weights + order + "bf16[3,32] 2").work,
            (Work{2L * 6 * 512, 192 + 6 * 1024 + 192}));
  for (const std::string weight : {"f8e4m3[8,32,16]", "f8e4m3[8,16,32]"}) {
    EXPECT_EQ(
        cost_of("_C::cutlass_moe_mm", "bf16[6,32] f8e4m3[6,16] " + weight + " f32[1] f32[8] i32[8]").work,
        (Work{2L * 6 * 512, 384 + 96 + 6 * 512 + 4 + 6 * 4}));
  }
}

TEST(Experts, RefusesOperandsThatDoNotFit) {
  const auto reason = [](const std::string& call) { return no_cost_of("vllm::fused_experts", call).reason; };
  EXPECT_EQ(reason("bf16[3,32]" + weights), "the experts that each token chose were not recorded");
  EXPECT_EQ(reason("bf16[3,31]" + weights + "i32[3,2]"), "the weights do not fit the input");
  EXPECT_EQ(reason("bf16[3,32] bf16[8,48,32] bf16[8,32,16] i32[3,2]"), "the two weights do not fit together");
  EXPECT_EQ(reason("bf16[3,32] bf16[0,32,32] bf16[0,32,16] i32[3,2]"),
            "the weight is not a matrix for each expert");
}

}  // namespace
}  // namespace kprof
