#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

void expect_cost(std::string_view op, std::string_view arguments, std::string_view params, std::int64_t flops,
                 std::int64_t bytes) {
  SCOPED_TRACE(fmt::format("{} {}", op, arguments));
  const Cost cost = cost_of(op, arguments);
  EXPECT_EQ(params_text(cost), params);
  EXPECT_EQ(cost.work.flops.value(), flops);
  EXPECT_EQ(cost.work.bytes.value(), bytes);
  EXPECT_EQ(cost.accuracy, Accuracy::exact);
}

TEST(Gemm, CountsTwoFlopsPerMultiplyAdd) {
  expect_cost("aten::mm", "f16[128,64] f16[64,256]", "m=128,n=256,k=64,dtype=f16", 4194304, 114688);
  expect_cost("aten::bmm", "f16[32,128,64] f16[32,64,128]", "batch=32,m=128,n=128,k=64,dtype=f16", 67108864,
              2097152);
  expect_cost("aten::mv", "f32[3,5] f32[5]", "m=3,n=1,k=5,dtype=f32", 30, 92);
  expect_cost("aten::dot", "f64[9] f64[9]", "m=1,n=1,k=9,dtype=f64", 18, 152);
}

TEST(Gemm, BiasIsReadButAddsNoFlops) {
  expect_cost("aten::linear", "f16[128,1024] f16[4096,1024] None", "m=128,n=4096,k=1024,tb=1,dtype=f16",
              1073741824, 9699328);
  expect_cost("aten::linear", "f32[2,3,5] f32[7,5] f32[7]", "m=6,n=7,k=5,tb=1,dtype=f32", 420, 456);
  expect_cost("aten::addmm", "f32[7] f32[6,5] f32[5,7] 1 1", "m=6,n=7,k=5,dtype=f32", 420, 456);
  expect_cost("aten::addmv", "f32[3] f32[3,5] f32[5] 1 1", "m=3,n=1,k=5,dtype=f32", 30, 104);
}

TEST(Gemm, AnAddendWithZeroBetaIsNotRead) {
  expect_cost("aten::baddbmm", "f32[2,3,4] f32[2,3,5] f32[2,5,4] 0 1", "batch=2,m=3,n=4,k=5,dtype=f32", 240,
              376);
  expect_cost("aten::baddbmm", "f32[2,3,4] f32[2,3,5] f32[2,5,4] 0.5 1", "batch=2,m=3,n=4,k=5,dtype=f32", 240,
              472);
}

TEST(Gemm, AddbmmWritesOneMatrix) {
  expect_cost("aten::addbmm", "f32[3,4] f32[2,3,5] f32[2,5,4] 1 1", "batch=2,m=3,n=4,k=5,dtype=f32", 240,
              376);
}

TEST(Gemm, MatmulTakesEveryRank) {
  expect_cost("aten::matmul", "f32[5] f32[5,4]", "m=1,n=4,k=5,dtype=f32", 40, 116);
  expect_cost("aten::matmul", "f32[2,3,5] f32[5]", "m=6,n=1,k=5,dtype=f32", 60, 164);
  expect_cost("aten::matmul", "f32[5] f32[2,5,4]", "batch=2,m=1,n=4,k=5,dtype=f32", 80, 212);
  expect_cost("aten::matmul", "f32[7,1,3,5] f32[2,5,4]", "batch=14,m=3,n=4,k=5,dtype=f32", 1680, 1252);
}

TEST(Gemm, OutAndInPlaceFormsCostTheSame) {
  const Cost plain = cost_of("aten::addmm", "f16[3,4] f16[3,5] f16[5,4] 1 1");
  EXPECT_EQ(cost_of("aten::addmm", "f16[3,4] f16[3,5] f16[5,4] 1 1 f16[3,4]").work, plain.work);
  EXPECT_EQ(cost_of("aten::addmm_", "f16[3,4] f16[3,5] f16[5,4] 1 1").work, plain.work);
  expect_cost("aten::mm", "f16[3,5] f16[5,4] f16[3,4]", "m=3,n=4,k=5,dtype=f16", 120, 94);
}

TEST(Gemm, StridesGiveTransposesAndSharedOperands) {
  expect_cost("aten::mm", "f32[3,5]/[1,3] f32[5,4]/[1,5]", "m=3,n=4,k=5,ta=1,tb=1,dtype=f32", 120, 188);
  expect_cost("aten::bmm", "f32[8,3,5]/[15,5,1] f32[8,5,4]/[0,4,1]", "batch=8,m=3,n=4,k=5,dtype=f32", 960,
              944);
}

TEST(Gemm, NarrowProductsWriteAWiderResult) {
  expect_cost("aten::_int_mm", "i8[32,16] i8[16,8]", "m=32,n=8,k=16,dtype=i8", 8192, 1664);
  expect_cost("aten::_scaled_mm", "f8e4m3[32,16] f8e4m3[16,8] f32[] f32[] None None 15 0",
              "m=32,n=8,k=16,dtype=f8e4m3", 8192, 1160);
}

TEST(Gemm, AMissingTypeComesFromTheKernelAndIsAssumed) {
  const Cost cost = cost_of("aten::mm", "?[3,5] ?[5,4]", {.kernel_dtype = Dtype::bf16});
  EXPECT_EQ(params_text(cost), "m=3,n=4,k=5,dtype=bf16");
  EXPECT_EQ(cost.work, (Work{120, 94}));
  EXPECT_EQ(cost.accuracy, Accuracy::assumed);
  EXPECT_EQ(cost.caveat, "type taken from the kernel's name");
}

TEST(Gemm, ImpossibleArgumentsGiveAReason) {
  EXPECT_EQ(no_cost_of("aten::mm", "f32[3,5] f32[6,4]").reason, "the inner dimensions differ");
  EXPECT_EQ(no_cost_of("aten::bmm", "f32[2,3,5] f32[3,5,4]").reason, "the batch dimensions do not broadcast");
  EXPECT_EQ(no_cost_of("aten::mm", "f32[-3,5] f32[5,4]").reason, "a size is negative");
  EXPECT_EQ(no_cost_of("aten::mm", "f32[3,5]").why, WhyNoCost::missing_argument);
  EXPECT_EQ(no_cost_of("aten::mm", "f32[4000000,4000000] f32[4000000,4000000]").reason,
            "its FLOPs or bytes do not fit in 64 bits");
}

RC_GTEST_PROP(Gemm, BroadcastMatmulIsOneProductForEachOutputMatrix, ()) {
  const auto size = rc::gen::inRange<std::int64_t>(1, 7);
  const std::int64_t m = *size;
  const std::int64_t n = *size;
  const std::int64_t k = *size;
  Shape a{m, k};
  Shape b{k, n};
  std::int64_t matrices = 1;
  for (int dims = *rc::gen::inRange(0, 4); dims > 0; --dims) {
    const std::int64_t batch = *size;
    const int broadcast_side = *rc::gen::inRange(0, 3);
    a.insert(a.begin(), broadcast_side == 1 ? 1 : batch);
    b.insert(b.begin(), broadcast_side == 2 ? 1 : batch);
    matrices *= batch;
  }
  const Cost cost =
      cost_of("aten::matmul", fmt::format("f32[{}] f32[{}]", fmt::join(a, ","), fmt::join(b, ",")));
  RC_ASSERT(cost.work.flops.value() == 2 * matrices * m * n * k);
  RC_ASSERT(cost.work.bytes.value() ==
            (4 * (element_count(a) + element_count(b) + matrices * m * n)).value());
}

}  // namespace
}  // namespace kprof
