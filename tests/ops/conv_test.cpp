#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "ops/families/conv_shape.h"
#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

std::int64_t flops_of(std::string_view op, const std::string& arguments) {
  return cost_of(op, arguments).work.flops.value();
}

TEST(Conv, CountsEachTapAtEachOutputPosition) {
  const Cost cost = cost_of("aten::conv2d", "f16[8,64,56,56] f16[64,64,3,3] None [1,1] [0,0] [1,1] 1");
  EXPECT_EQ(cost.work, (Work{1719926784, 6270976}));
  EXPECT_EQ(params_text(cost), "n=8,h=56,w=56,c=64,f=64,kh=3,kw=3,dtype=f16");
}

TEST(Conv, EveryBackendsArgumentOrderGivesTheSameCost) {
  const std::string tensors = "f32[2,4,9,9] f32[6,2,3,3] ";
  const Cost expected = cost_of("aten::convolution", tensors + "None [2,2] [1,1] [1,1] 0 [0,0] 2");
  EXPECT_EQ(expected.work.flops, 10800);
  EXPECT_EQ(params_text(expected), "n=2,h=9,w=9,c=4,f=6,kh=3,kw=3,stride=2,pad=1,groups=2,dtype=f32");
  for (const auto& [op, rest] : {std::pair{"aten::cudnn_convolution", "[1,1] [2,2] [1,1] 2 0 0 1"},
                                 {"aten::miopen_convolution", "None [1,1] [2,2] [1,1] 2 0 0"},
                                 {"aten::mkldnn_convolution", "None [1,1] [2,2] [1,1] 2"},
                                 {"aten::_conv_depthwise2d", "[3,3] None [2,2] [1,1] [1,1]"},
                                 {"aten::_slow_conv2d_forward", "[3,3] None [2,2] [1,1]"}}) {
    const Cost cost = cost_of(op, tensors + rest);
    EXPECT_EQ(cost.work, expected.work) << op;
    EXPECT_EQ(params_text(cost), params_text(expected)) << op;
  }
}

TEST(Conv, TakesOneToThreeDimensions) {
  EXPECT_EQ(flops_of("aten::conv1d", "f32[2,4,10] f32[6,2,3] None [1] [0] [2] 2"), 864);
  EXPECT_EQ(flops_of("aten::conv3d", "f32[1,2,4,5,6] f32[3,2,2,2,2] None [1,1,1] [0,0,0] [1,1,1] 1"), 5760);
  EXPECT_EQ(flops_of("aten::conv2d", "f32[2,5,5] f32[3,2,3,3] None [1,1] 'same' [1,1] 1"), 2700);
}

TEST(Conv, TransposedCountsInputPositionsForwardAndForEachGradient) {
  const std::string geometry = " [2,2] [0,0] [1,1] 1 [0,0] 1";
  const std::string tensors = "f32[6,192,30,96] f32[192,384,2,2] None";
  EXPECT_EQ(flops_of("aten::convolution", tensors + geometry), 10192158720);
  const std::string backward = "f32[6,384,60,192] " + tensors + geometry;
  EXPECT_EQ(flops_of("aten::convolution_backward", backward + " [1,0,0]"), 10192158720);
  EXPECT_EQ(flops_of("aten::convolution_backward", backward + " [0,1,0]"), 10192158720);
  EXPECT_EQ(flops_of("aten::convolution_backward", backward + " [0,0,1]"), 0);
}

TEST(Conv, GroupsDivideTheWeightGradientToo) {
  const Cost cost =
      cost_of("aten::convolution_backward",
              "f32[2,32,16,16] f32[2,32,16,16] f32[32,1,3,3] [0] [1,1] [1,1] [1,1] 0 [0,0] 32 [1,1,0]");
  EXPECT_EQ(cost.work.flops, 589824);
  EXPECT_EQ(cost.weight_gradient->flops, 294912);
}

TEST(Conv, GroupedTransposedHasItsCostAndABiasOfTheOutputsChannels) {
  const Cost cost =
      cost_of("aten::conv_transpose2d", "f32[2,4,8,8] f32[4,1,3,3] f32[4] [2,2] [0,0] [0,0] 4 [1,1]");
  EXPECT_EQ(cost.work, (Work{9216, 11456}));  // 4,608 multiply-adds; the output is [2,4,17,17]
}

TEST(Conv, OneGroupOfATransposedConvolutionHasNoGroupsOfItsOwn) {
  const Arguments whole = arguments_from("f32[1,4,2,2] f32[4,2,1,1] None [1] [0] [1] 1 [0] 2");
  const Cost cost =
      cost_of("aten::slow_conv_transpose2d", "f32[1,2,2,2] f32[2,2,1,1] [1,1] None [1] [0] [0] [1]",
              {.enclosing = {{"aten::convolution", &whole}}});
  EXPECT_EQ(output_text(cost), "[1,2,2,2]");
}

TEST(Conv, AStrideWiderThanTheKernelSkipsInput) {
  EXPECT_EQ(cost_of("aten::conv2d", "f32[1,1,8,8] f32[1,1,1,1] None [2,2] [0,0] [1,1] 1").work.bytes, 132);
}

TEST(Conv, WithoutItsStrideItNeedsTheNextOpsInput) {
  const std::string_view arguments = "f32[1,3,224,224] f32[64,3,7,7] ? ? ? ? ? ? ?";
  EXPECT_EQ(no_cost_of("aten::cudnn_convolution", arguments).reason, "stride and padding were not recorded");
  const Arguments next = arguments_from("f32[1,64,112,112]");
  const Cost cost = cost_of("aten::cudnn_convolution", arguments, {.next = {"aten::batch_norm", &next}});
  EXPECT_EQ(cost.work.flops, 236027904);
  EXPECT_EQ(cost.accuracy, Accuracy::assumed);
}

TEST(Conv, APythonCallHasTheDefaultsThatItLeavesOut) {
  EXPECT_EQ(params_text(cost_of("conv2d", "py f16[1,2,6,6] f16[4,2,3,3] padding=1")),
            "n=1,h=6,w=6,c=2,f=4,kh=3,kw=3,pad=1,dtype=f16");
}

TEST(Conv, ImpossibleArgumentsGiveAReason) {
  EXPECT_EQ(no_cost_of("aten::conv2d", "f32[1,3,8,8] f32[4,2,3,3] None [1] [0] [1] 1").reason,
            "the channels of the input and the weight differ");
  EXPECT_EQ(no_cost_of("aten::conv2d", "f32[1,2,8,8] f32[4,2,3,3] None [0] [0] [1] 1").reason,
            "a stride, padding or dilation is out of range");
  EXPECT_EQ(no_cost_of("aten::conv2d", "f32[1,2,2,2] f32[4,2,3,3] None [1] [0] [1] 1").reason,
            "the kernel is larger than the padded input");
}

ConvAxis some_axis() {
  const auto small = rc::gen::inRange<std::int64_t>(1, 6);
  return {.kernel = *small, .stride = *small, .pad = *small - 1, .dilation = *small};
}

RC_GTEST_PROP(ConvShape, AgreesWithSlidingTheWindow, ()) {
  const ConvAxis axis = some_axis();
  const std::int64_t input = *rc::gen::inRange(1, 40);
  std::int64_t outputs = 0;
  std::set<std::int64_t> read;
  for (std::int64_t left = -axis.pad; left + axis.reach() <= input + axis.pad;
       left += axis.stride, ++outputs) {
    for (std::int64_t at = left; at < left + axis.reach(); at += axis.dilation) {
      if (at >= 0 && at < input) read.insert(at);
    }
  }
  RC_ASSERT(output_size(input, axis) == outputs);
  if (outputs > 0) RC_ASSERT(positions_read(input, outputs, axis) == std::ssize(read));
}

RC_GTEST_PROP(ConvShape, TransposingUndoesAConvolution, ()) {
  const ConvAxis axis = some_axis();
  const std::int64_t narrow = *rc::gen::inRange(10, 40);
  RC_ASSERT(output_size(transposed_output_size(narrow, axis, *rc::gen::inRange<std::int64_t>(0, axis.stride)),
                        axis) == narrow);
}

TEST(ConvShape, GivesTheExamplesInItsComments) {
  EXPECT_EQ(output_size(7, {.kernel = 2, .stride = 3, .pad = 1}), 3);
  EXPECT_EQ(positions_read(7, 3, {.kernel = 2, .stride = 3, .pad = 1}), 5);
  EXPECT_EQ(positions_read(8, 3, {.kernel = 3, .stride = 2}), 7);
  EXPECT_EQ(guess_axis(224, 112, 7), (ConvAxis{.kernel = 7, .stride = 2, .pad = 3}));
}

}  // namespace
}  // namespace kprof
