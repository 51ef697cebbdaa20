#include <gtest/gtest.h>

#include "tests/support/arguments.h"

namespace kprof {
namespace {

// 6 tokens, from 4 features to 8: the input has 48 bytes, the weight 64, the bias 16 and the result 96.
TEST(FusedLinear, FindsItsOperandsInEveryVersion) {
  for (const char* arguments : {"bf16[8,4] None bf16[3,2,4] bf16[0] 0 None 0 0",
                                "bf16[8,4] bf16[8,4] bf16[6,4] f32[0] 0 1 1", "bf16[8,4] bf16[6,1,4] None"}) {
    const Cost cost = cost_of("_Linear", arguments);
    EXPECT_EQ(cost.work, (Work{384, 208})) << arguments;
    EXPECT_EQ(cost.problem, Problem(Gemm{.m = 6, .n = 8, .k = 4, .b_transposed = true}));
    EXPECT_EQ(cost.accuracy, Accuracy::exact);
  }
  EXPECT_EQ(cost_of("_Linear", "bf16[8,4] bf16[6,4] bf16[8]").work, (Work{384, 224}));
  EXPECT_EQ(cost_of("FusedDenseFunc", "bf16[6,4] bf16[8,4] bf16[8]").work, (Work{384, 224}));
}

TEST(FusedLinear, ANormAddsOnlyItsParametersAndAnMlpKeepsItsMiddleToItself) {
  EXPECT_EQ(cost_of("_LayerNormLinear", "bf16[6,4] bf16[4] bf16[4] bf16[8,4] None 0.1").work,
            (Work{384, 224}));
  EXPECT_EQ(cost_of("_LayerNormMLP", "bf16[6,4] bf16[4] None bf16[16,4] None bf16[4,8] None").work,
            (Work{768 + 384, 48 + 8 + 128 + 64 + 48}));
}

TEST(FusedLinear, SequenceParallelismIsAGuess) {
  const Cost column = cost_of("_LayerNormLinear", "bf16[6,4] bf16[4] None bf16[8,4] None 0.1 0 2 1 1 0");
  EXPECT_EQ(column.work.flops, 768);
  EXPECT_EQ(column.accuracy, Accuracy::assumed);
  const Cost row = cost_of("_Linear", "bf16[8,4] bf16[6,4] None 0 2 1 1 0");
  EXPECT_EQ(row.work.flops, 384);
  EXPECT_EQ(row.accuracy, Accuracy::assumed);
  EXPECT_EQ(cost_of("_Linear", "bf16[8,4] bf16[6,4] None 0 2 0 1 0").accuracy, Accuracy::exact);
}

TEST(FusedLinear, IdleExpertsAreNotRead) {
  const Cost known = cost_of("_GroupedLinear", "bf16[6,4] [6,0] 1 bf16[8,4] bf16[8,4] bf16[8] bf16[8]");
  EXPECT_EQ(known.work, (Work{384, 224}));
  EXPECT_EQ(known.accuracy, Accuracy::exact);
  const Cost unknown = cost_of("_GroupedLinear", "bf16[6,4] bf16[8,4] bf16[8,4] bf16[0] bf16[0]");
  EXPECT_EQ(unknown.work, (Work{384, 272}));
  EXPECT_EQ(unknown.accuracy, Accuracy::upper_bound);
  EXPECT_TRUE(unknown.is_routed);
}

TEST(FusedLinear, ATokenHasARowForEachOfItsExperts) {
  EXPECT_EQ(cost_of("GroupedGemm", "bf16[6,4] bf16[2,4,8] i64[2] 0").work, (Work{384, 272}));
  EXPECT_EQ(cost_of("GroupedGemm", "bf16[3,4] bf16[2,8,4] i32[2] 2 i64[6] 1 0").work, (Work{384, 248}));
  EXPECT_EQ(cost_of("LigerFusedMoEFunction", "bf16[3,4] bf16[2,16,4] bf16[2,4,8] i32[3,2] f32[3,2]").work,
            (Work{768 + 384, 24 + 256 + 128 + 24}));
}

TEST(TransformerEngine, ProductsOfVersion1) {
  const Cost fp8 = cost_of("tex_ts::te_gemm_ts",
                           "u8[8,4] f32[3] 0 6 1 u8[6,4] f32[3] 0 6 0 bf16[6,8] f32[0] 5 f32[0] bf16[8] 5 "
                           "f32[0] 0 u8[99] 99 0 0");
  EXPECT_EQ(fp8.work, (Work{384, 32 + 24 + 96 + 16}));
  EXPECT_EQ(fp8.dtype, Dtype::f8e4m3);
  const Cost accumulated = cost_of("tex_ts::te_gemm_ts",
                                   "bf16[6,4] f32[0] -1 5 0 bf16[6,8] f32[0] -1 5 1 f32[8,4] f32[0] 3 f32[0] "
                                   "f32[0] 3 f32[0] 1 u8[99] 99 1 0");
  EXPECT_EQ(accumulated.work, (Work{384, 48 + 96 + 2 * 128}));
  EXPECT_EQ(accumulated.problem, Problem(Gemm{.m = 8, .n = 4, .k = 6, .a_transposed = true}));
  const Cost grouped = cost_of("tex_ts::te_grouped_gemm_ts",
                               "{?[8,4];?[8,4]} f32[0] 0 5 1 {?[6,4];?[0,4]} f32[0] 0 5 0 {?[6,8];?[0,8]} 0 "
                               "f32[0] 5 f32[0] ? 5 ? 0 ? 99 0 0");
  EXPECT_EQ(grouped.work, (Work{384, 208}));
  EXPECT_EQ(cost_of("tex_ts::swiglu_ts", "bf16[3,8] f32[1] f32[1] f32[1] 0 6").work, (Work{12, 60}));
}

// 2 sequences of 5 tokens, and 4 heads of size 8: 200 pairs, of 32 FLOPs each.
TEST(TransformerEngine, AttentionIsBoundedInEveryLayout) {
  const std::vector<std::pair<const char*, const char*>> calls{
      {"FusedAttnFunc", "1 5 5 i32[3] i32[3] None None bf16[5,2,4,8] bf16[5,2,4,8] bf16[5,2,4,8] None 0.1"},
      {"FusedAttnFunc", "1 5 5 i32[3] i32[3] None None None None bf16[2,5,4,8] bf16[2,5,4,8] bf16[2,5,4,8]"},
      {"FusedAttnFunc", "1 5 5 i32[3] i32[3] None None bf16[10,4,8] bf16[10,4,8] bf16[10,4,8]"},
      {"FusedAttnFunc_qkvpacked", "1 5 i32[3] None bf16[5,2,4,3,8]"},
      {"FusedAttnFunc_kvpacked", "1 5 5 i32[3] i32[3] None None bf16[2,5,4,8] bf16[2,5,2,4,8]"}};
  for (const auto& [op, arguments] : calls) {
    const Cost cost = cost_of(op, arguments);
    EXPECT_EQ(cost.work, (Work{6400, 2560})) << arguments;
    EXPECT_EQ(cost.accuracy, Accuracy::upper_bound);
  }
  const char* bare = "bf16[5,2,4,8] bf16[5,2,4,8] bf16[5,2,4,8] None None";
  EXPECT_EQ(cost_of("FusedAttnFunc", bare).accuracy, Accuracy::assumed);
  EXPECT_EQ(cost_of("FusedAttnFunc", bare, {.kernel = "aiter::fmha_fwd_hd128_bf16_causal"}).work.flops, 3840);
  EXPECT_EQ(
      cost_of("AttnFuncWithCPAndKVP2P", "1 bf16[5,2,4,8] bf16[5,2,4,8] bf16[5,2,4,8] i32[3] i32[3] [0,1,2]")
          .work.flops,
      3 * 6400);
}

TEST(FlexAttention, ItsBuffersTellTheDirectionWhateverItsName) {
  const std::string operands = "bf16[2,4,5,8] bf16[2,2,5,8] bf16[2,2,5,8] f32[2,4,5] ";
  const Cost full =
      cost_of("triton_tem_fused_0", operands + "i32[1,1,1] i32[1,1,1,1] f32[0] f32[0] bf16[2,4,5,8]");
  EXPECT_EQ(full.work, (Work{6400, 1920}));
  EXPECT_EQ(full.accuracy, Accuracy::exact);
  const Cost backward = cost_of("triton_tem_fused_zeros_1",
                                operands +
                                    "f32[2,4,5] bf16[2,4,5,8] bf16[2,4,5,8] bf16[2,2,5,8] i32[1,1,2] "
                                    "i32[1,1,2,2] i32[1,1,2] i32[1,1,2,2] bf16[2,2,5,8]");
  EXPECT_EQ(backward.work, (Work{16000, 3840}));
  EXPECT_EQ(backward.accuracy, Accuracy::upper_bound);
}

TEST(FlexAttention, AnOperandMayBeAViewOfAnotherShape) {
  const std::string rest = " f32[2,4,5] f32[2,4,5] i32[1,1,2] i32[1,1,2,2] bf16[2,4,5,8]";
  for (const char* operands :
       {"bf16[2,5,4,8] bf16[2,5,2,8] bf16[10,16]", "bf16[10,32] bf16[10,16] bf16[10,16]"})
    EXPECT_EQ(cost_of("triton_tem_fused_flex_attention_2", operands + rest).work, (Work{6400, 1920}))
        << operands;
}

// Each activation has 24 elements, in 48 bytes.
TEST(FusedNorms, CountAsAtensDo) {
  EXPECT_EQ(cost_of("LigerRMSNormFunction", "bf16[3,8] bf16[8] 0.1 0.0 1").work, (Work{192, 112}));
  EXPECT_EQ(cost_of("LigerFusedAddRMSNormFunction", "bf16[3,8] bf16[3,8] bf16[8] 0.1").work,
            (Work{216, 208}));
  EXPECT_EQ(cost_of("FusedLayerNormAffineMixedDtypesFunction", "f32[3,8] bf16[8] bf16[8] 0.1").work.bytes,
            176);
  EXPECT_EQ(cost_of("apex::fused_layer_norm_affine_bwd",
                    "bf16[3,8] f32[3] f32[3] bf16[3,8] [8] bf16[8] bf16[8] 0.1 0")
                .work,
            (Work{192, 144 + 48}));
  EXPECT_EQ(cost_of("LigerRMSNormFunctionBackward", "bf16[3,8]").work, (Work{192, 144 + 32}));
  EXPECT_EQ(cost_of("Fast_RMS_LayernormBackward", "bf16[3,8]").work, (Work{192, 144 + 16}));
  EXPECT_EQ(cost_of("_OperationFuserAutogradFunction", "bf16[3,8] 1 bf16[8]").work, (Work{192, 112}));
}

TEST(FusedSoftmax, AndCrossEntropy) {
  EXPECT_EQ(cost_of("ScaledMaskedSoftmax", "f16[1,3,2,4] bool[1,1,2,4] 1.0").work, (Work{120, 104}));
  EXPECT_EQ(cost_of("ScaledMaskedSoftmaxBackward", "f16[1,3,2,4]").work, (Work{120, 144}));
  EXPECT_EQ(cost_of("ScaledUpperTriangMaskedSoftmax", "f16[6,2,2] 1.0").accuracy, Accuracy::upper_bound);
  EXPECT_EQ(cost_of("Fast_CrossEntropyLoss", "f16[3,8] i64[3] 0 0").work, (Work{120, 48 + 24 + 12}));
  EXPECT_EQ(cost_of("LigerCrossEntropyFunction", "f16[3,8] i64[3] None -100").work, (Work{120, 132}));
  EXPECT_EQ(cost_of("LigerFusedLinearCrossEntropyFunction", "f16[3,4] f16[8,4] i64[3] None").work,
            (Work{120, 132}));
}

TEST(FusedActivations, GatesAndRotations) {
  EXPECT_EQ(cost_of("LigerGELUMulFunction", "bf16[3,8] bf16[3,8]").work, (Work{24, 144}));
  EXPECT_EQ(cost_of("BiasSwiGLUFunction", "bf16[3,16] bf16[16] 0").work, (Work{24, 176}));
  EXPECT_EQ(cost_of("SwiGLUFunctionBackward", "bf16[3,8]").work, (Work{48, 240}));
  EXPECT_EQ(cost_of("LigerRopeFunction", "bf16[1,2,3,4] bf16[1,1,3,4] bf16[1,3,4] bf16[1,3,4]").work,
            (Work{36, 96 + 48 + 48}));
  EXPECT_EQ(cost_of("Fast_RoPE_Embedding", "bf16[1,3,2,4] bf16[100,4] bf16[100,4]").work,
            (Work{24, 96 + 48}));
}

// The weight is [8, 16], in 2 blocks.
TEST(Bitsandbytes, PacksAndMultiplies) {
  EXPECT_EQ(cost_of("bitsandbytes::quantize_4bit", "bf16[8,16] 64 None 0").work, (Work{128, 256 + 64 + 8}));
  EXPECT_EQ(cost_of("bitsandbytes::dequantize_4bit", "u8[64,1] f32[2] 64 None [8,16] 15 bf16[8,16]").work,
            (Work{128, 328}));
  EXPECT_EQ(cost_of("MatMul4Bit", "bf16[3,16] u8[1,64] None None").work, (Work{128, 328}));
  EXPECT_EQ(cost_of("LoRA_MLP", "bf16[3,16] u8[64,1] u8[64,1] u8[64,1]").work, (Work{384 + 24, 984 + 144}));
  EXPECT_EQ(cost_of("bitsandbytes::gemv_4bit", "bf16[1,1,16] u8[1,64] [8,16] f32[2] f32[16] 64").work,
            (Work{256, 32 + 64 + 8 + 64 + 16}));
  EXPECT_EQ(cost_of("bitsandbytes::int8_linear_matmul", "i8[3,16] i8[8,16]").work,
            (Work{768, 48 + 128 + 96}));
  EXPECT_EQ(cost_of("bitsandbytes::int8_scaled_mm", "i8[3,16] i8[8,16] f32[3] f32[8] None 15").work,
            (Work{768, 48 + 128 + 44 + 48}));
  EXPECT_EQ(cost_of("MatMul8bitLt", "f16[3,16] i8[8,16] None None").work, (Work{768, 96 + 128 + 48}));
  EXPECT_EQ(cost_of("bitsandbytes::int8_vectorwise_quant", "f16[3,16] 0.0").work, (Work{48, 96 + 48 + 12}));
  EXPECT_EQ(cost_of("bitsandbytes::int8_double_quant", "f16[3,16] 0.0").work, (Work{96, 156 + 48 + 64}));
}

TEST(Bitsandbytes, AnOptimizerWritesItsStatesAndTheirScales) {
  EXPECT_EQ(
      cost_of("bitsandbytes::optimizer_update_32bit", "None f16[10] f16[10] f32[10] None None 0.0").work,
      (Work{20, 20 + 40 + 80}));
  EXPECT_EQ(
      cost_of("bitsandbytes::optimizer_update_8bit_blockwise",
              "None f16[10] f16[10] u8[10] u8[10] 0.9 0.9 0.0 0.0 0.1 3 0.1 f32[4] f32[4] f32[1] f32[1]")
          .work,
      (Work{30, 20 + 40 + 40 + 32 + 16}));
}

TEST(BlockScaledProducts, TheRecipeGivesTheSizeOfAScale) {
  const Cost mx = cost_of("aten::_scaled_mm_v2",
                          "f8e4m3[2,32] f8e4m3[32,4] {?[2,1]} [3] [1] {?[4,1]} [3] [1] None 15 [] 0");
  EXPECT_EQ(mx.work, (Work{512, 64 + 128 + 6 + 16}));
  EXPECT_EQ(mx.accuracy, Accuracy::exact);
  EXPECT_EQ(
      cost_of("aten::_scaled_grouped_mm_v2",
              "f4x2[3,2,8] f4x2[3,8,4] {?[3,2];?[3]} [2,0] [1] {?[3,4];?[3]} [2,0] [1] None None 15 [] 0")
          .work,
      (Work{768, 48 + 96 + 18 + 24 + 48}));
}

TEST(TrainingLibraries, RefuseWhatDoesNotFit) {
  const std::vector<std::array<const char*, 3>> calls{
      {"_Linear", "bf16[8,4] bf16[6,5]", "the inner dimensions differ"},
      {"_Linear", "bf16[8,4] 1 0", "an operand is missing, or has too few dimensions"},
      {"_LinearBackward", "bf16[6,8]", "its forward op, which has the weights, is not in the trace"},
      {"FusedAttnFunc", "bf16[9,4,8] bf16[9,4,8] bf16[9,4,8]",
       "the lengths of its packed sequences were not recorded"},
      {"FusedAttnFunc", "i32[2,9] bf16[2,1,4,8] bf16[9,16,4,8] bf16[9,16,4,8]",
       "the lengths of paged keys are data"},
      {"_OperationFuserAutogradFunction", "bf16[3,8] bf16[4,8]", "the ops that it fuses were not recorded"},
      {"SwiGLUFunction", "bf16[3,7]", "its input has no two halves"},
      {"bitsandbytes::quantize_4bit", "bf16[8,16] 0 None 0", "the size of its blocks was not recorded"},
      {"bitsandbytes::gemv_4bit", "bf16[1,16] u8[1,64] ? f32[2] f32[16] 64",
       "the shape of the packed weight was not recorded"},
      {"triton_tem_fused_0", "bf16[10,96] f32[2,4,5] i32[1,1,2] i32[1,1,2,2] bf16[2,4,5,8]",
       "its buffers do not show the attention's shape"}};
  for (const auto& [op, arguments, reason] : calls) EXPECT_EQ(no_cost_of(op, arguments).reason, reason) << op;
}

}  // namespace
}  // namespace kprof
