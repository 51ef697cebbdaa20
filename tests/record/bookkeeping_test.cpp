#include <gtest/gtest.h>

#include "record/common/cycle_clock.h"
#include "record/cupti/activity_buffers.h"
#include "record/cupti/api_role.h"
#include "record/cupti/graph_table.h"
#include "record/cupti/kernel_code.h"
#include "record/cupti/launch_ledger.h"
#include "tests/record/made_up_cubin.h"

namespace kprof::record {
namespace {

bool is_wanted(const LaunchLedger& ledger, std::uint32_t id) { return ledger.wanted(id).has_value(); }

TEST(LaunchLedger, WantsOnlyTheWorkOfRecordedCalls) {
  LaunchLedger ledger;
  ledger.call_began(10, false);
  ledger.call_began(20, true);
  ledger.call_began(30, false);
  EXPECT_FALSE(is_wanted(ledger, 10));
  EXPECT_TRUE(is_wanted(ledger, 20));
  EXPECT_TRUE(is_wanted(ledger, 25)) << "from a function that is not followed, inside the window";
  EXPECT_FALSE(is_wanted(ledger, 30));
}

TEST(LaunchLedger, KeepsALateRecordOnItsSideOfTheWrap) {
  LaunchLedger ledger;
  const Correlation before = ledger.call_began(UINT32_MAX - 1, true);
  EXPECT_EQ(ledger.call_began(3, true), before + 5);
  EXPECT_EQ(ledger.wanted(UINT32_MAX - 1), before);
}

TEST(LaunchLedger, JudgesACallThatCameOutOfOrderByItself) {
  LaunchLedger ledger;
  ledger.call_began(10, false);
  ledger.call_began(13, false);
  ledger.call_began(11, true, 1);
  EXPECT_TRUE(is_wanted(ledger, 11));
  for (const std::uint32_t id : {10, 13}) EXPECT_FALSE(is_wanted(ledger, id)) << id;
}

TEST(LaunchLedger, LetsNoKernelStandInForAnother) {
  LaunchLedger ledger;
  ledger.call_began(1, true, 1);
  ledger.call_began(2, true, 3);
  ledger.call_began(3, true, 1);
  ledger.cancel(3);
  for (const Correlation call : {2, 2, 3, 4}) ledger.kernel_arrived(call);
  EXPECT_EQ(ledger.missing_kernels(), 2);
  EXPECT_EQ(ledger.oldest_debt(), 1);
}

TEST(GraphTable, KnowsADestroyedGraphUntilItsRecordsAreInAndThenFreesIt) {
  constexpr auto kernel = GraphTable::NodeKind::work;
  GraphTable graphs;
  graphs.add_node(1, kernel, 5);
  graphs.clone_node(1, 2, kernel, 77);
  graphs.instantiate(900, 77);
  graphs.destroy_node(1);
  graphs.destroy_node(2);
  graphs.destroy(900, 8);
  graphs.forget_destroyed(8);
  EXPECT_EQ(graphs.capture_of(2, 8), 5);
  graphs.forget_destroyed(9);
  EXPECT_EQ(graphs.node_count(), 0);
}

TEST(ActivityBuffers, HoldHalfASecondOfWorkButGrowSlowly) {
  ActivityBuffers buffers;
  buffers.note_pace(8, 1000);
  EXPECT_EQ(buffers.records_per_buffer(), 16);
  buffers.note_pace(200, 1000);
  EXPECT_EQ(buffers.records_per_buffer(), 256);
  buffers.note_pace(256, 4'000'000'000);
  EXPECT_EQ(buffers.records_per_buffer(), 32);
}

TEST(CycleClock, KeepsTheTimeOfTheSystemsClockAndNeverGoesBack) {
  CycleClock clock;
  constexpr Nanoseconds tolerance = 1000;
  for (Nanoseconds last = 0, end = now() + 60'000'000; last < end;) {
    const Nanoseconds before = now();
    const Nanoseconds time = clock.read();
    ASSERT_GE(time, std::max(last, before - tolerance));
    ASSERT_LE(time, now() + tolerance);
    last = time;
  }
}

TEST(KernelCode, CallsANameAmbiguousOnceItsVariantsDisagree) {
  KernelCode code;
  EXPECT_EQ(code.matrix_instruction("triton_mm"), "");
  code.scan_module(made_up_cubin("triton_mm", hmma, 90));
  code.scan_module(made_up_cubin("triton_mm", 0x9F0, 90));
  EXPECT_EQ(code.matrix_instruction("triton_mm"), "HMMA") << "both variants use tensor cores";
  code.scan_module(made_up_cubin("triton_mm", ffma, 90));
  EXPECT_EQ(code.matrix_instruction("triton_mm"), "ambiguous");
  code.scan_module(made_up_cubin("triton_mm", hmma, 90));
  EXPECT_EQ(code.matrix_instruction("triton_mm"), "ambiguous");
}

TEST(ApiRole, FollowsEverySpellingOfALaunch) {
  for (const char* name : {"cudaLaunchKernel_v7000", "__cudaLaunchKernel_ptsz_v13000",
                           "cuLaunchKernelEx_ptsz", "cuLaunchCooperativeKernel"})
    EXPECT_EQ(role_of(name), ApiRole::kernel) << name;
  for (const char* name : {"cudaLaunchHostFunc_v10000", "cudaGraphAddMemcpyNode_v10000", "cuMemGetInfo_v2"})
    EXPECT_EQ(role_of(name), ApiRole::none) << name;
}

}  // namespace
}  // namespace kprof::record
