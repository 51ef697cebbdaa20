#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/error.h"
#include "ops/catalog.h"
#include "ops/devices/occupancy.h"
#include "ops/devices/peaks.h"
#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

template <typename Table>
std::string mistake_in(std::string_view text) try {
  Table().add(text, "my.file");
  return "none";
} catch (const FileError& error) {
  return error.what();
}

std::string flops_by(std::string_view formula, std::string_view notation) {
  OpCatalog catalog;
  catalog.add(fmt::format("[my::op]\narguments = x, _, n, list\nflops = {}\nbytes = 0", formula), "my.file");
  const Arguments arguments = arguments_from(notation);
  const Estimate result = estimate(catalog.find("my::op"), {"my::op", &arguments});
  const auto* cost = std::get_if<Cost>(&result);
  return cost ? std::to_string(cost->work.flops.value()) : std::get<NoCost>(result).reason;
}

TEST(CostFile, FormulasUseShapesAndScalars) {
  const std::string_view call = "f16[3,5] None 7 {f32[2];f32[4]}";
  EXPECT_EQ(flops_by("2 * x[0] * x[-1] + n", call), "37");
  EXPECT_EQ(flops_by("numel(x) - bytes(list) / itemsize(x)", call), "3");
  EXPECT_EQ(flops_by("(n + 1) * min(x[0], max(-n, 2)) // 3", call), "5");
}

TEST(CostFile, ACallThatDoesNotFitCostsOnlyItsRow) {
  EXPECT_EQ(flops_by("x[2]", "f16[3,5]"), "`x` has no item 2");
  EXPECT_EQ(flops_by("n", "f16[3] None ?"), "no integer was recorded for `n`");
  EXPECT_EQ(flops_by("1 / n", "f16[3] None 0"), "its formula divides by a number that is not positive");
  EXPECT_EQ(flops_by("1 - n", "f16[3] None 7"), "its formula gives a negative number");
  EXPECT_EQ(flops_by("n * n", "f16[3] None 9999999999"), "its FLOPs or bytes do not fit in 64 bits");
}

TEST(CostFile, TakesWindowsTextInAnyCaseAndReplacesBuiltInOps) {
  OpCatalog catalog;
  catalog.add(
      "[ATEN::MM, Other]  # two\r\nFamily = Conv\r\nArguments = A\r\nFLOPS = "
      "Numel(a)\r\nbytes=1\r\n",
      "my.file");
  const Arguments arguments = arguments_from("f16[3,5]");
  const Cost cost = std::get<Cost>(estimate(catalog.find("aten::mm"), {"aten::mm", &arguments}));
  EXPECT_EQ(cost.work, (Work{15, 1}));
  EXPECT_EQ(params_text(cost), "a=3,5,dtype=f16");
  EXPECT_EQ(catalog.find("other")->family, Family::conv);
}

TEST(CostFile, AMistakeIsNamedByLine) {
  const auto mistake = mistake_in<OpCatalog>;
  EXPECT_EQ(mistake("flops = 1"), "my.file:1: a setting must come after a [name]");
  EXPECT_EQ(mistake("\n[op]\nflops = 1"), "my.file:2: an op needs both flops and bytes");
  EXPECT_EQ(mistake("[op]\r\n\r\nflops = 2 * y"), "my.file:3: \"y\" is not among the arguments");
  EXPECT_EQ(mistake("[op]\nflops = (2"), "my.file:2: expected \")\" at the end");
  EXPECT_EQ(mistake("[op]\nflops = 2 3"), "my.file:2: expected an operator at \"3\"");
  EXPECT_EQ(mistake("[op]\nflops = 1\nflops = 2"), "my.file:3: flops is set twice");
  EXPECT_TRUE(mistake("[op]\nflops = 2.5").starts_with("my.file:2: numbers must be whole"));
  EXPECT_TRUE(mistake("[op]\nflop = 1").starts_with("my.file:2: there is no key \"flop\""));
  EXPECT_TRUE(mistake("[op]\nfamily = matmul").starts_with("my.file:2: there is no family \"matmul\""));
}

RC_GTEST_PROP(CostFile, AnyFormulaIsAcceptedOrRefusedByLine, ()) {
  const auto formula = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("x1 +-*/()[],min")));
  const std::string mistake = mistake_in<OpCatalog>("[op]\narguments = x\nbytes = 0\nflops = " + formula);
  RC_ASSERT(mistake == "none" || mistake.starts_with("my.file:4: "));
}

constexpr Architecture a100{Vendor::nvidia, 8, 0};

TEST(Peaks, AFileChangesOnlyWhatItSets) {
  PeakTable table;
  table.add("[nvidia h100 80gb hbm3]\r\nBF16 = 800\r\n", "my.file");
  EXPECT_EQ(table.find("NVIDIA H100 80GB HBM3", {}, {})->peaks.bf16, 800);
  EXPECT_EQ(table.find("NVIDIA H100 80GB HBM3", {}, {})->peaks.memory, 3350);
}

TEST(Peaks, AMistakeIsNamedByLine) {
  const auto mistake = mistake_in<PeakTable>;
  EXPECT_EQ(mistake("[New GPU]\nfp16 = 1"),
            "my.file:1: \"New GPU\" is a new device, so it needs at least fp32 and memory");
  for (const char* value : {"989,5", "60 TFLOP/s", "-1", "nan"}) {
    EXPECT_TRUE(mistake(fmt::format("[New GPU]\nfp32 = {}", value))
                    .starts_with("my.file:2: fp32 must be a positive number"))
        << value;
  }
}

TEST(Occupancy, IsLimitedByTheScarcestResource) {
  EXPECT_EQ(occupancy({256, 32, 0}, a100, {}), 1.0);
  EXPECT_EQ(occupancy({256, 128, 0}, a100, {}), 0.25);
  EXPECT_EQ(occupancy({256, 33, 0}, a100, {}), 0.75);
  EXPECT_EQ(occupancy({128, 32, 82 * 1024L}, a100, {}), 0.0625);
  EXPECT_EQ(occupancy({32, 16, 0}, a100, {}), 0.5);
  EXPECT_EQ(occupancy({1024, 32, 0}, {Vendor::nvidia, 8, 6}, {}), 2.0 / 3);
  EXPECT_EQ(occupancy({256, 32, 0}, {Vendor::amd, 9, 0}, {}), std::nullopt);
  EXPECT_EQ(occupancy({256, -1, 0}, a100, {}), std::nullopt);
}

}  // namespace
}  // namespace kprof
