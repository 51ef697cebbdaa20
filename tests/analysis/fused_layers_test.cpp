#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr std::string_view product = "nvjet_tst_64x8_TNN";
constexpr std::string_view fp8_product = "nvjet_qqtst_64x8_TNN";
// 6 tokens, from 4 features to 8: the input has 48 bytes, the weight 64 and the result 96.
constexpr std::string_view linear = "bf16[8,4] bf16[6,4] None";

/// Runs an autograd.Function that launches nothing, and then its node.
void differentiate(Scene& s, const std::string& function, std::string_view arguments,
                   std::string_view gradient, const Scene::Body& backward) {
  s.op(function, arguments).sequence = 7;
  s.op(function + "Backward", gradient, backward).sequence = 7;
}

TEST(FusedLayers, EachKernelGetsItsPartThoughACastIsLonger) {
  Scene s;
  s.op("_LayerNormMLP", "bf16[6,4] bf16[4] None bf16[16,4] None bf16[4,8] None", [&] {
    s.launch("rmsnorm_fwd_tuned_kernel", 5);
    s.launch("cast_transpose_kernel", 90);
    s.launch(fp8_product, 8);
    s.launch(fp8_product, 4);
  });
  EXPECT_EQ(rows_of(s, "flops,bytes,dtype"),
            (Rows{"0|56|f8e4m3", "0|0|f8e4m3", "768|128|f8e4m3", "384|112|f8e4m3"}));
}

TEST(FusedLayers, TheBackwardPassHasAsManyGradientsAsProducts) {
  Scene trained;
  differentiate(trained, "_Linear", linear, "bf16[6,8]", [&] {
    trained.launch(product);
    trained.launch(product);
  });
  EXPECT_EQ(rows_of(trained, "family,flops,bytes,accuracy"),
            (Rows{"gemm|384|208|assumed", "gemm|384|112|assumed"}));

  Scene frozen;
  differentiate(frozen, "_Linear", linear, "bf16[6,8]", [&] {
    frozen.launch("quantize_kernel");
    frozen.launch(product);
  });
  EXPECT_EQ(rows_of(frozen, "flops"), (Rows{"0", "384"}));
}

TEST(FusedLayers, AGradientThatAnInnerOpComputesIsCountedOnce) {
  Scene s;
  differentiate(s, "LinearWithGradAccumulationAndAsyncCommunication", "bf16[6,4] bf16[8,4] None 1",
                "bf16[6,8]", [&] {
                  s.run("aten::mm", "bf16[6,8] bf16[8,4]", product);
                  s.launch(product);
                });
  EXPECT_EQ(rows_of(s, "flops"), (Rows{"384", "384"}));
}

TEST(FusedLayers, GatheredRowsShowInTheResultAndInTheGradient) {
  Scene s;
  s.op("_Linear", linear, [&] {
     s.op("aten::empty", "[12,8] 15");
     s.launch(product);
   }).sequence = 7;
  s.run("_LinearBackward", "bf16[12,8]", product).sequence = 7;
  EXPECT_EQ(rows_of(s, "flops,accuracy"), (Rows{"768|assumed", "768|assumed"}));
}

TEST(FusedLayers, OtherNodesTakeWhatTheyLackFromTheirForwardOp) {
  const auto backward = [](const std::string& function, std::string_view arguments,
                           std::string_view gradient) {
    Scene s;
    differentiate(s, function, arguments, gradient, [&] { s.launch("kernel"); });
    return rows_of(s, "family,flops,bytes").at(0);
  };
  EXPECT_EQ(backward("LigerRMSNormFunction", "bf16[3,8] f32[8] 0.1", "bf16[3,8]"), "norm|192|208");
  EXPECT_EQ(backward("FusedRoPEFunc", "bf16[3,1,2,4] f32[3,1,1,4]", "bf16[3,1,2,4]"), "pointwise|24|144");
  EXPECT_EQ(backward("FusedAttnFunc", "1 5 5 i32[3] i32[3] bf16[5,2,4,8] bf16[5,2,4,8] bf16[5,2,4,8]",
                     "bf16[5,2,4,8]"),
            "attention|16000|5120");
  EXPECT_EQ(backward("Fast_CrossEntropyLoss", "f16[3,8] i64[3]", "f32[3]"), "softmax|120|132");
  EXPECT_EQ(backward("CausalConv1dFn", "f16[1,2,5] f16[2,4] None", "f16[1,2,5]"), "conv|160|92");
  EXPECT_EQ(backward("_moe_permute_mask_map", "f16[3,8] bool[3,4] 6", "f16[6,8]"), "index|0|156");
  EXPECT_EQ(backward("_Linear", linear, ""), "gemm|384|208");
}

TEST(FusedLayers, ATemplateIsInTheFamilyOfWhatItComputes) {
  Scene s;
  s.run("triton_tem_fused_mm_0",
        "f16[1,1,2,4] f16[1,1,2,4] f16[1,1,2,4] f32[1,1,2] i32[1,1,1] i32[1,1,1,1] f16[1,1,2,4]");
  s.run("triton_tem_fused_flex_attention_mm_1", "f16[3,5] f16[5,4] f16[3,4]");
  EXPECT_EQ(rows_of(s, "family,flops"), (Rows{"attention|64", "gemm|120"}));
}

}  // namespace
}  // namespace kprof
