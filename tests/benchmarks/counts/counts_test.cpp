#include "tests/benchmarks/counts/counts.h"

#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

KernelCounts counts_of(const std::string& params, const std::string& schedule) {
  return KernelCounts(kernel_of("matmul m=8192,n=3072,k=768,tb=1,dtype=bf16" + params, "sm_90a",
                                "loop=wgmma,stream_k=0,cluster=0,stages=3,tile_m=128," + schedule));
}

TEST(Sass, HasTheIssueSlotsThatTheCostModelExpectsOfEachEpilogue) {
  for (const char* params : {"", ",out=f32", ",bias=1,act=relu,residual=1", ",bias=1,act=gelu_tanh",
                             ",bias=1,act=gelu", ",bias=1,act=silu"}) {
    for (const char* schedule : {"tile_n=256", "tile_n=64,ping_pong=1"}) {
      const KernelCounts counts = counts_of(params, schedule);
      EXPECT_NEAR(counts.modelled_tile_slots / counts.slots.tile, 1, 0.2)
          << params << ' ' << schedule << ": " << counts.modelled_tile_slots << " for " << counts.slots.tile;
    }
  }
}

/// The compiler may move a read of constant memory, but the kernel before can still be writing it.
TEST(Sass, ReadsNothingBeforeItHasWaitedForTheKernelBefore) {
  Kernel kernel = kernel_of(R"(
input A: f16[256, 256]  input B: f16[256, 256]  input Scale: f32[1]
output Y[i in 256, j in 256]: f16 = Scale[0] * sum(A[i, l] * B[j, l] for l in 256)
)",
                            "sm_90a", "loop=wgmma,split=0");
  EXPECT_EQ(KernelCounts(kernel).slots.reads_before_waiting, 0);
  kernel.body.insert(kernel.body.find("follow_earlier_kernel();"), "if (load(t.Scale_in) == 7) return;");
  EXPECT_EQ(KernelCounts(kernel).slots.reads_before_waiting, 1);
}

TEST(KernelCounts, FollowFromTheTilesAndClusters) {
  const auto counts = [](const std::string& cluster) {
    return KernelCounts(kernel_of("matmul m=2048,n=4224,k=512,tb=1,dtype=bf16", "sm_90a",
                                  "tile_m=128,tile_n=128,ping_pong=0,loop=wgmma,split=0,cluster=" + cluster));
  };
  constexpr double tiles = 16 * 33;
  constexpr double side_bytes = 128 * 512 * 2;
  EXPECT_EQ(counts("0").waves, 4);
  EXPECT_EQ(counts("0").l2_bytes, tiles * 2 * side_bytes);
  EXPECT_EQ(counts("2").l2_bytes, tiles * 1.5 * side_bytes);
}

}  // namespace
}  // namespace kprof::gen
