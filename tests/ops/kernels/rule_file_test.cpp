#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <string>
#include <string_view>

#include "core/error.h"
#include "ops/kernels/tensor_core_rules.h"

namespace kprof {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr Architecture hopper{Vendor::nvidia, 9, 0};

std::string_view judge(std::string_view text, std::string_view kernel, Architecture gpu = hopper) {
  TensorCoreRules rules;
  rules.prepend(text, "my.rules");
  return name_of(rules.judge(kernel, gpu));
}

bool applies(const std::string& gpus, Architecture gpu) {
  return judge("yes " + gpus + " function ^mine$", "mine", gpu) == "yes";
}

std::string fault_in(std::string_view text) {
  try {
    TensorCoreRules().prepend(text, "my.rules");
  } catch (const FileError& error) {
    return error.what();
  }
  return "";
}

TEST(RuleFile, ExtendsAndOverridesTheBuiltInRules) {
  const std::string_view text = "yes any function ^mine\nunknown any function ^nvjet_tst";
  EXPECT_EQ(judge(text, "mine_v2"), "yes");
  EXPECT_EQ(judge(text, "nvjet_tst_64x64"), "unknown");
  EXPECT_EQ(judge(text, "nvjet_hsh_64x64"), "yes");
}

TEST(RuleFile, TheFirstRuleThatMatchesDecides) {
  EXPECT_EQ(judge("no sm70 full mine\nyes any full mine\nno any function mine", "mine"), "yes");
}

TEST(RuleFile, ALaterFileComesFirstAndLeavesOtherTablesAlone) {
  TensorCoreRules rules;
  rules.prepend("no any function mine", "first");
  rules.prepend("yes any function mine", "second");
  EXPECT_EQ(rules.judge("mine", hopper), TensorCoreUse::yes);
  EXPECT_EQ(TensorCoreRules().judge("mine", hopper), TensorCoreUse::unknown);
}

TEST(RuleFile, TheFunctionIsTheSameInEverySpelling) {
  for (const std::string_view kernel : {
           "void lib::(anonymous namespace)::mine<128, true>(float*)",
           "void lib::<unnamed>::mine<(int)128, (bool)1>(T1 *)",
           "_ZN3lib12_GLOBAL__N_14mineILi128ELb1EEEvPf",
           "std::enable_if<true, void>::type lib::mine<128>(float*)",
           "void cutlass::Kernel2<lib::mine<128>>(Params)",
           "lib::mine(float*) [clone .kd]",
           "void lib::mine<128, tr",
       }) {
    EXPECT_EQ(judge("yes any function ^lib::mine$", kernel), "yes") << kernel;
  }
}

TEST(RuleFile, OnlyTheFullNameHasArguments) {
  EXPECT_EQ(judge("yes any function __half", "void mine<__half, 4>()"), "unknown");
  EXPECT_EQ(judge("yes any full ^void mine<__half, 4", "void mine<__half, 4>()"), "yes");
}

TEST(RuleFile, GpusAreSingleRangesOrLists) {
  EXPECT_TRUE(applies("sm_90a", hopper));
  EXPECT_TRUE(applies("sm80+", {Vendor::nvidia, 12, 0}));
  EXPECT_FALSE(applies("sm100+", hopper));
  EXPECT_TRUE(applies("sm70-sm75", {Vendor::nvidia, 7, 5}));
  EXPECT_FALSE(applies("sm70-sm75", {Vendor::nvidia, 8, 0}));
  EXPECT_TRUE(applies("sm70,gfx942", {Vendor::amd, 9, 4}));
  EXPECT_TRUE(applies("gfx94x+", {Vendor::amd, 11, 0}));
}

TEST(RuleFile, VendorsDoNotShareNumbers) {
  EXPECT_FALSE(applies("sm80+", {Vendor::amd, 9, 0}));
  EXPECT_FALSE(applies("gfx90a", hopper));
}

TEST(RuleFile, ARuleAppliesOnlyToAGpuKnownToBeOneOfItsOwn) {
  EXPECT_TRUE(applies("any", {}));
  EXPECT_FALSE(applies("nvidia,amd", {}));
  EXPECT_TRUE(applies("nvidia", {Vendor::nvidia}));
  EXPECT_FALSE(applies("sm70+", {Vendor::nvidia}));
}

TEST(RuleFile, AnEditorsHabitsAreNoMistake) {
  EXPECT_EQ(judge("# Mine\r\n\r\n  YES\tSM80+ \t Function ^MINE$ \t\r\n", "mine"), "yes");
  EXPECT_EQ(judge("", "nvjet_tst"), "yes");
}

TEST(RuleFile, APatternCanAskForCase) { EXPECT_EQ(judge("yes any function (?-i)MINE", "mine"), "unknown"); }

TEST(RuleFile, AMistakeIsNamedBySourceAndLine) {
  EXPECT_EQ(fault_in("# Mine\r\n\r\nmaybe any full x"),
            "my.rules:3: 'maybe' is not an answer; write yes, no or unknown");
  EXPECT_THAT(fault_in("\n\nyes hopper full x"), StartsWith("my.rules:3: 'hopper' names no GPUs"));
  EXPECT_THAT(fault_in("yes sm90-sm80 full x"), HasSubstr("from an older to a newer GPU"));
  EXPECT_THAT(fault_in("yes sm80-gfx942 full x"), HasSubstr("of one vendor"));
  EXPECT_THAT(fault_in("yes sm80, sm90 full x"), HasSubstr("without spaces"));
  EXPECT_THAT(fault_in("yes any name x"), HasSubstr("write function or full"));
  EXPECT_THAT(fault_in("yes any ^mine"), HasSubstr("four fields"));
  EXPECT_THAT(fault_in("yes any full mine("), StartsWith("my.rules:1: bad pattern: missing )"));
  EXPECT_THAT(fault_in("yes any full mine  # ours"), HasSubstr("a comment needs a line of its own"));
  EXPECT_THAT(fault_in("\x1b[2J any full x"), HasSubstr("'\\x1b[2J'"));
}

RC_GTEST_PROP(RuleFile, AnyPatternIsAcceptedOrRefusedByName, (const std::string& pattern)) {
  const std::string fault = fault_in("yes any full " + pattern);
  RC_ASSERT(fault.empty() || fault.starts_with("my.rules:"));
}

}  // namespace
}  // namespace kprof
