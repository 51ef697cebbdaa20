#include "record/cupti/launch_ledger.h"

#include <gtest/gtest.h>

#include "tests/record/made_up_cubin.h"

namespace kprof::record {
namespace {

bool is_wanted(LaunchLedger& ledger, std::uint32_t id) {
  event::Activity launch{};
  return ledger.receive(launch, id);
}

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
  event::Activity late{};
  ledger.receive(late, UINT32_MAX - 1);
  EXPECT_EQ(late.correlation, before);
}

TEST(LaunchLedger, CallsANameAmbiguousOnceItsVariantsDisagree) {
  LaunchLedger ledger;
  EXPECT_EQ(ledger.matrix_instruction("triton_mm"), "");
  ledger.scan_module(made_up_cubin("triton_mm", hmma, 90));
  ledger.scan_module(made_up_cubin("triton_mm", 0x9F0, 90));
  EXPECT_EQ(ledger.matrix_instruction("triton_mm"), "HMMA") << "both variants use tensor cores";
  ledger.scan_module(made_up_cubin("triton_mm", ffma, 90));
  EXPECT_EQ(ledger.matrix_instruction("triton_mm"), "ambiguous");
  ledger.scan_module(made_up_cubin("triton_mm", hmma, 90));
  EXPECT_EQ(ledger.matrix_instruction("triton_mm"), "ambiguous");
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
