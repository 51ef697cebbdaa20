#include "ops/problem.h"

#include <gtest/gtest.h>

#include "ops/params.h"
#include "ops/transfers.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

using Sizes = std::vector<NamedSize>;

TEST(Problem, EveryKindOfProductIsAGemm) {
  const Problem plain = Gemm{.m = 3, .n = 4, .k = 5};
  EXPECT_EQ(cost_of("aten::mm", "f16[3,5] f16[5,4]").problem, plain);
  EXPECT_EQ(cost_of("aten::_int_mm", "i8[3,5] i8[5,4]").problem, plain);
  EXPECT_EQ(cost_of("aten::_grouped_mm", "bf16[3,5] bf16[2,5,4] i32[2] None None").problem, plain);
  EXPECT_EQ(cost_of("triton_tem_fused_mm_0", "f16[3,5] f16[5,4] f16[3,4]").problem, plain);
  EXPECT_LT(plain, cost_of("aten::bmm", "f16[2,3,5] f16[2,5,4]").problem);
}

TEST(Problem, TranspositionsDecideTheContiguousSizesAndAreNoSizes) {
  const Cost cost = cost_of("aten::mm", "f16[3,5]/[1,3] f16[5,4]/[1,5]");
  EXPECT_EQ(contiguous_sizes(cost.problem), (Sizes{{"n", 4}, {"m", 3}, {"k", 5}}));
  EXPECT_EQ(params_text(cost), "m=3,n=4,k=5,ta=1,tb=1,dtype=f16");
  EXPECT_EQ(sizes_text(cost.problem), "m=3,n=4,k=5");
  EXPECT_EQ(contiguous_sizes(Conv{.channels = 3, .filters = 8}), (Sizes{{"c", 3}, {"f", 8}}));
  EXPECT_EQ(contiguous_sizes(Conv{.channels = 4, .filters = 8, .groups = 2}), Sizes());
}

TEST(Problem, AConvolutionKnowsItsGradientsWhenTheirShapesAreEqual) {
  const auto pass_of = [](const std::string& mask) {
    const std::string arguments = "f32[2,2,1,1] f32[2,2,1,1] f32[2,2,1,1] [0] [1] [0] [1] 0 [0] 1 " + mask;
    return std::get<Conv>(cost_of("aten::convolution_backward", arguments).problem).pass;
  };
  EXPECT_EQ(pass_of("[1,0,0]"), Conv::Pass::input_gradient);
  EXPECT_EQ(pass_of("[0,1,0]"), Conv::Pass::weight_gradient);
  EXPECT_EQ(pass_of("[1,1,0]"), Conv::Pass::both_gradients);

  const Cost forward = cost_of("aten::conv2d", "f32[2,2,1,1] f32[2,2,1,1] None [1] [0] [1] 1");
  const Cost backward = std::get<Cost>(estimate_backward(forward, Family::conv, 1));
  EXPECT_EQ(std::get<Conv>(forward.problem).pass, Conv::Pass::forward);
  EXPECT_EQ(std::get<Conv>(backward.problem).pass, Conv::Pass::unknown_gradient);
  EXPECT_EQ(output_text(backward), "");
}

TEST(Problem, AConvolutionsLayoutComesFromItsStrides) {
  const auto layout_of = [](const std::string& input) {
    return std::get<Conv>(cost_of("aten::conv2d", input + " f16[8,8,1,1] None [1] [0] [1] 1").problem).layout;
  };
  EXPECT_EQ(layout_of("f16[2,8,4,4]/[128,16,4,1]"), Conv::Layout::channels_first);
  EXPECT_EQ(layout_of("f16[2,8,4,4]/[128,1,32,8]"), Conv::Layout::channels_last);
  EXPECT_EQ(layout_of("f16[2,8,4,4]"), Conv::Layout::unknown);
}

TEST(Problem, OtherFamiliesHaveTheirOwnTerms) {
  const Cost collective = cost_of("c10d::allreduce_", "f16[10]", {.world_size = 4});
  EXPECT_EQ(collective.problem, Problem(Collective{CollectiveKind::all_reduce, 20, 4}));
  const Cost sum = cost_of("aten::sum", "i32[2,3] None");
  EXPECT_EQ(params_text(sum), "shape=2,3,out=1,to=i64,dtype=i32");
  EXPECT_EQ(output_text(sum), "[]");
  EXPECT_EQ(params_text(Cost()), "");
}

TEST(Problem, OnlyACopyWithinTheDeviceReadsAndWritesItsMemory) {
  using enum CopyDirection;
  EXPECT_EQ(transfer_work(within_device, 8).bytes, 16);
  EXPECT_EQ(transfer_work(to_host, 8).bytes, 8);
  EXPECT_EQ(params_text(transfer_cost(8, {}, to_host)), "copy=DtoH,size=8");
  EXPECT_EQ(params_text(transfer_cost(8, {}, none)), "size=8");
  EXPECT_TRUE(transfer_cost(8, {}, peer).leaves_device);
  EXPECT_FALSE(transfer_cost(8, {}, within_device).leaves_device);
}

}  // namespace
}  // namespace kprof
