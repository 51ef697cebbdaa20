// Faults are planted in the text of right kernels, and the emulator must find them.

#include "core/text.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

Kernel planted(Kernel kernel, std::string_view right, std::string_view wrong) {
  const std::size_t place = kernel.body.find(right);
  if (place == std::string::npos) throw std::logic_error(fmt::format("the kernel has no '{}'", right));
  kernel.body.replace(place, right.size(), wrong);
  return kernel;
}

Kernel ampere() {
  return kernel_of("matmul m=64,n=64,k=320,dtype=f16", "sm_80", "tile_m=64,tile_n=64,stages=3,split=0");
}
Kernel hopper() {
  return kernel_of("matmul m=64,n=64,k=320,dtype=f16", "sm_90a",
                   "loop=wgmma,tile_m=64,tile_n=64,stages=3,split=0,stream_k=0");
}

/// What happens under the early, the late and the mixed timing.
std::string outcomes(const Kernel& kernel) {
  std::string text;
  for (const Timing timing : {Timing::early, Timing::late, Timing::mixed}) {
    Emulator emulator;
    emulator.timing = timing;
    std::string mistake;
    const std::string error = error_of([&] { mistake = mistake_of(emulator, kernel); });
    std::string_view outcome = mistake.empty() ? "right" : "wrong";
    if (error != "no error") outcome = contains(error, "deadlock") ? "deadlock" : "fault";
    text += fmt::format("{}{}", text.empty() ? "" : " ", outcome);
  }
  return text;
}

TEST(Emulator, PassesRightKernels) {
  EXPECT_EQ(outcomes(ampere()), "right right right");
  EXPECT_EQ(outcomes(hopper()), "right right right");
}

TEST(Emulator, FindsAMissingBlockBarrier) {
  EXPECT_EQ(outcomes(planted(ampere(), "sync_threads();", "")), "wrong wrong wrong");
}

TEST(Emulator, FindsAWrongDescriptorStride) {
  EXPECT_EQ(outcomes(planted(hopper(), "between_8_lines = 8 *", "between_8_lines = 4 *")),
            "wrong wrong wrong");
}

TEST(Emulator, FindsAWrongInitialParity) {
  EXPECT_EQ(outcomes(planted(hopper(), "ring.empty(), ring.parity ^ 1", "ring.empty(), ring.parity")),
            "deadlock deadlock deadlock");
}

TEST(Emulator, FindsWrongExpectedBytes) {
  EXPECT_EQ(outcomes(planted(hopper(), "ring.full(), tma_bytes<P>", "ring.full(), 16 + tma_bytes<P>")),
            "deadlock deadlock deadlock");
}

TEST(Emulator, FindsALaxWaitForCopies) {
  EXPECT_EQ(outcomes(planted(ampere(), "cp_async_wait<P::stages - 2>", "cp_async_wait<P::stages - 1>")),
            "right wrong wrong");
}

TEST(Emulator, FindsAMissingFinalWait) {
  EXPECT_EQ(outcomes(planted(hopper(), "wgmma_wait<0>();", "")), "right wrong wrong");
}

TEST(Emulator, FindsAStageThatIsReleasedEarly) {
  const Kernel kernel = planted(hopper(), "wgmma_wait<1>();\n    if (step > 0) release(previous);",
                                "release(ring); wgmma_wait<1>();");
  EXPECT_TRUE(outcomes(planted(kernel, "\n  release(previous);", "")).ends_with(" wrong"));
}

TEST(Emulator, FindsAConsumerThatDoesNotWait) {
  EXPECT_FALSE(
      contains(outcomes(planted(hopper(), "mbarrier_wait(ring.full(), ring.parity);", "")), "right"));
}

Kernel hopper_with(const std::string& schedule) {
  return kernel_of("matmul m=512,n=256,k=320,residual=1,dtype=f16", "sm_90a",
                   "loop=wgmma,tile_m=128," + schedule);
}

TEST(Emulator, FindsABoxThatIsReusedBeforeItIsStored) {
  const Kernel kernel = hopper_with("tile_n=256,stages=4,split=0,stream_k=0,cluster=0");
  EXPECT_EQ(outcomes(planted(kernel, "wait<P::staged_boxes - 1>", "wait<P::staged_boxes>")),
            "right wrong wrong");
  EXPECT_EQ(outcomes(planted(kernel, "staging.drain();", ";")), "right fault fault");
  EXPECT_EQ(outcomes(planted(kernel, "quarter]);\n    fence_proxy_async();", "quarter]);")),
            "fault fault fault");
}

TEST(Emulator, FindsAnAddendThatIsNotWaitedFor) {
  const Kernel kernel = hopper_with("tile_n=128,stages=3,ping_pong=1,stream_k=0,cluster=0");
  EXPECT_EQ(outcomes(planted(kernel, "mbarrier_wait(addend_barrier<P>(warp_), parity_++ % 2);", ";")),
            "fault fault fault");
}

TEST(Emulator, FindsConsumersThatDoNotTakeTurns) {
  const Kernel kernel = hopper_with("tile_n=128,stages=3,ping_pong=1,stream_k=0,cluster=0");
  EXPECT_FALSE(contains(outcomes(planted(kernel, "P::ping_pong && number > 0", "false")), "right"));
}

TEST(Emulator, FindsABlockThatLeavesItsClusterEarly) {
  const Kernel kernel = hopper_with("tile_n=128,stages=3,ping_pong=0,stream_k=0,cluster=2");
  EXPECT_TRUE(
      contains(outcomes(planted(kernel, "cluster_blocks<P> > 1 && stage", "false && stage")), "fault"));
  EXPECT_EQ(outcomes(planted(kernel, "sync_cluster();", ";")), "fault fault fault");
}

TEST(Emulator, FindsAFlagThatIsNeverSet) {
  const Kernel kernel =
      kernel_of("matmul m=64,n=64,k=320,dtype=f16", "sm_90a", "loop=wgmma,tile_m=64,tile_n=64,stream_k=2");
  EXPECT_EQ(outcomes(planted(kernel, "set_flag(own.flag(), sums_are_ready)", "")),
            "deadlock deadlock deadlock");
}

TEST(Emulator, CountsBankConflictsWithoutTheSwizzle) {
  Emulator emulator;
  EXPECT_EQ(mistake_of(emulator, ampere()), "");
  EXPECT_GT(emulator.banks.phases, 0);
  EXPECT_EQ(emulator.banks.conflicts(), 0);

  emulator.banks = {};
  EXPECT_EQ(mistake_of(emulator, planted(ampere(), "chunk ^ (line & 7)", "chunk")), "");
  // Two runs of 5 steps, in which 4 warps make 16 ldmatrix of 4 phases. Each phase takes 8 wavefronts for 1.
  EXPECT_EQ(emulator.banks.conflicts(), 2 * 5 * 4 * 16 * 4 * 7);
}

TEST(Emulator, FindsAMissingProxyFence) {
  const Kernel kernel =
      kernel_of("conv2d n=1,h=8,w=8,c=16,f=64,kh=3,kw=3,pad=1,dtype=f16", "sm_90a", "loop=wgmma,split=0");
  EXPECT_TRUE(error_of([&] {
                mistake_of(planted(kernel, "if constexpr (gathers<P>) fence_proxy_async();", ""));
              }).ends_with("no proxy fence between"));
}

TEST(Emulator, NamesAccessesOutOfBounds) {
  const Kernel add = kernel_of("add shape=100", "sm_80");
  EXPECT_EQ(
      error_of([&] { mistake_of(planted(add, "run % runs * P::width", "(run % runs + 1) * P::width")); }),
      "the emulator stopped kprof_add_0_Y, in block 0: a load of 16 bytes at byte 400 of A_in, which "
      "has 400, is out of bounds");
  EXPECT_TRUE(
      error_of([&] { mistake_of(planted(add, "t.B_in + ", "t.B_in + 1 + ")); }).ends_with("is misaligned"));
  EXPECT_TRUE(error_of([&] {
                mistake_of(planted(add, "t.Y_out + ", "(float*)t.A_in + "));
              }).ends_with("is to an input"));
  EXPECT_TRUE(error_of([&] {
                mistake_of(planted(ampere(), "step % P::stages * stage_bytes", "step * stage_bytes"));
              }).ends_with("of shared memory, which has 49152, is out of bounds"));
}

TEST(Emulator, RefusesToBeTimed) {
  EXPECT_EQ(error_of([] { Emulator().stopwatch([] {}); }), "emulated runs are never timed");
}

}  // namespace
}  // namespace kprof::gen
