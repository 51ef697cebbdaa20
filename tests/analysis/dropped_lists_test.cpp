#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr std::string_view adam_kernel =
    "void multi_tensor_apply_kernel<FusedOptimizerTensorListMetadata<4>, FusedAdamMathFunctor<float, 4> "
    ">(int)";
constexpr std::string_view unary_kernel =
    "void multi_tensor_apply_kernel<TensorListMetadata<1>, BinaryOpScalarFunctor<float, 1, 1, 0> >(int)";
constexpr std::string_view cat_kernel = "void CatArrayBatchedCopy<float, unsigned int, 2, 128, 1>(int)";

void run(Scene& s, std::string_view op, std::string_view kernel, Geometry::Extent grid) {
  s.op(op, "? 1", [&] { s.launch(kernel).geometry.grid = grid; });
}

/// Its gradients take 2, 1 and 1 chunks.
void backward_pass(Scene& s) {
  for (const char* gradient : {"f32[100,1000]", "f32[100]", "f32[10,10]"})
    s.op("torch::autograd::AccumulateGrad", gradient);
}

TEST(DroppedLists, AnOptimizerWalksTheParametersThatFitItsGrid) {
  Scene s;
  backward_pass(s);
  backward_pass(s);
  for (const std::uint32_t blocks : {4, 3, 1}) run(s, "aten::_fused_adamw_", adam_kernel, {blocks, 1, 1});
  EXPECT_EQ(rows_of(s, "flops,bytes,accuracy"),
            (Rows{"300600|2805600|assumed", "300300|2802800|assumed", "300|2800|assumed"}));
}

TEST(DroppedLists, OtherwiseItsGridIsABound) {
  Scene s;
  backward_pass(s);
  run(s, "aten::_fused_adamw_", adam_kernel, {5, 1, 1});
  run(s, "aten::_fused_adamw_", adam_kernel, {});
  EXPECT_EQ(rows_of(s, "bytes,accuracy"), (Rows{"9175040|upper_bound", "|"}));
}

TEST(DroppedLists, ASmallGridSaysTooLittleOfAForeachOpUnlessItCountsSteps) {
  Scene s;
  run(s, "aten::_foreach_mul_", unary_kernel, {50, 1, 1});
  run(s, "aten::_foreach_mul_", unary_kernel, {320, 1, 1});
  run(s, "aten::_foreach_add_", unary_kernel, {50, 1, 1});
  s.op("aten::_fused_adam_", "? ?");
  EXPECT_EQ(rows_of(s, "bytes"), (Rows{"", "167772160", "400"}));
}

TEST(DroppedLists, InnerOpsMayNameEachTensor) {
  Scene s;
  s.op("aten::_foreach_mul", "? 2", [&] {
    s.op("aten::result_type", "f16[70000] 2");
    s.op("aten::result_type", "f16[5] 2");
    s.launch("void multi_tensor_apply_kernel<TensorListMetadata<2> >(int)").geometry.grid = {3, 1, 1};
  });
  EXPECT_EQ(rows_of(s, "flops,bytes,accuracy"), Rows{"70005|280020|exact"});
}

TEST(DroppedLists, ApexsAdamHasOnlyItsKernel) {
  Scene s;
  s.launch("void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float> >(int)")
      .geometry.grid = {2, 1, 1};
  EXPECT_EQ(rows_of(s, "family,bytes,accuracy"), Rows{"optimizer|3670016|assumed"});
}

TEST(DroppedLists, CatJoinsASplitsGradientsUnlessKernelsAreLost) {
  Scene s;
  for (const std::uint32_t tensors : {3, 2})
    s.op("SplitBackward0", "f32[2,3] f32[2,3] f32[2,1]",
         [&] { run(s, "aten::cat", cat_kernel, {9, tensors, 1}); });
  EXPECT_EQ(rows_of(s, "bytes,accuracy"), (Rows{"112|exact", "|"}));
}

TEST(DroppedLists, CatMaySizeItsResultWithAnOp) {
  Scene s;
  s.op("aten::cat", "? 0", [&] {
    s.op("aten::empty", "[0] 6");
    s.op("aten::resize_", "f32[0] [5,4]");
    s.launch(cat_kernel);
  });
  EXPECT_EQ(rows_of(s, "bytes,accuracy"), Rows{"160|exact"});
}

TEST(DroppedLists, CatTakesTheViewsBeforeItOrTheInputAfterIt) {
  Scene s;
  s.op("aten::view", "f32[2,3] [-1]");
  s.op("aten::view", "f32[4] [-1]");
  run(s, "aten::cat", cat_kernel, {9, 2, 1});
  s.op("aten::view", "f32[2,3] [-1]");  // two views of one tensor
  s.op("aten::view", "f32[6] [3,2]");
  run(s, "aten::cat", cat_kernel, {9, 2, 1});
  s.op("aten::relu", "f32[5,4]");
  run(s, "aten::cat", cat_kernel, {9, 2, 1});
  s.op("aten::relu", "f32[5,4,3]");  // not of the kernel's rank
  EXPECT_EQ(rows_of(s, "bytes,accuracy"), (Rows{"80|assumed", "160|assumed", "|"}));
}

void queue(Scene& s, const std::string& kind, int elements) {
  s.op("c10d::" + kind, "?", [&] {
    s.op("record_param_comms",
         fmt::format("? collective='{}' element_type='Half' in_elements={} group_size=4", kind, elements));
  });
}

TEST(BatchedTransfers, TheMessageIsTheLargerDirectionOfItsOwnBatch) {
  constexpr std::string_view kernel = "ncclDevKernel_SendRecv(int)";
  Scene s;
  queue(s, "send", 100);
  queue(s, "recv", 150);
  queue(s, "send", 100);
  s.launch(kernel);
  s.op("record_param_comms", "? collective='wait'");
  queue(s, "recv", 30);
  s.launch(kernel);
  s.launch(kernel);
  EXPECT_EQ(rows_of(s, "message_bytes,status"), (Rows{"400|modelled", "60|modelled", "|unattributed"}));
}

}  // namespace
}  // namespace kprof
