#include "reports/diff.h"

#include <gtest/gtest.h>

#include "core/statistics.h"
#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;
constexpr std::string_view product = "bf16[64,32] bf16[32,16]";

/// A step for each of the times.
Digest run(const std::vector<Nanoseconds>& times, const std::function<void(Scene&, Nanoseconds)>& step) {
  Scene s;
  int number = 0;
  for (const Nanoseconds time : times) s.step(number++, [&] { step(s, time * us); });
  return {{.overview = true, .step_costs = true}, {"test", s.analyse()}};
}

Digest products(const std::vector<Nanoseconds>& times, std::string_view arguments = product,
                std::string_view kernel = "nvjet_a") {
  return run(times, [&](Scene& s, Nanoseconds time) { s.run("aten::mm", arguments, kernel, time); });
}

Rows changes(const Digest& before, const Digest& after, const std::string& columns,
             DiffView view = DiffView::op) {
  return rows_of(Diff(before, after, view).listing({false, false}).table({columns}));
}

TEST(Noise, IsWelchsInterval) {
  const std::vector<double> a{10, 12, 14, 16, 18};
  const std::vector<double> b{20, 22, 24, 26, 28};
  EXPECT_NEAR(*noise_between(a, b), 2.306 * 2, 1e-9);  // 8 degrees of freedom, and a standard error of 2
  EXPECT_NEAR(*noise_between(std::vector{1.0}, a), 2.776 * std::sqrt(12.0), 1e-9);
  EXPECT_EQ(noise_between(std::vector{1.0}, std::vector{2.0}), std::nullopt);
}

TEST(Diff, TheSameShiftIsAChangeInSteadyStepsAndNoiseInWildOnes) {
  const Diff steady(products({1000, 1002, 998}), products({1100, 1102, 1098}), DiffView::op);
  EXPECT_EQ(rows_of(steady.listing({false, false}).table({"op_class,params,verdict,change_ns"})),
            Rows{"mm|m=64,n=16,k=32|slower|100000"});
  EXPECT_TRUE(steady.regression_above(0.05));
  EXPECT_FALSE(steady.regression_above(0.15));

  const Diff wild(products({1000, 1200, 800}), products({1100, 1300, 900}), DiffView::op);
  EXPECT_EQ(wild.listing({false, false}).table().row_count, 0U);
  EXPECT_FALSE(wild.regression_above(0.05));
  EXPECT_TRUE(wild.doubt_above(0.05));
  EXPECT_TRUE(wild.notes().at(0).ends_with(": within the noise."));
  EXPECT_FALSE(steady.doubt_above(0.05));
}

TEST(Diff, RunsOfDifferentLengthsAreComparedPerStepWithoutWarmUp) {
  EXPECT_EQ(changes(products({1000, 1000}), products({9000, 1000, 1000, 1000, 1000}), "verdict"), Rows{});
}

TEST(Diff, AChangeOfTypeOrKernelIsAChangeToTheSameOp) {
  EXPECT_EQ(changes(products({900, 900}, "f32[64,32] f32[32,16]/[1,32]", "ampere_sgemm_32x32_nn"),
                    products({300, 300}), "verdict,kernels_before,remark"),
            Rows{"faster|ampere_sgemm_32x32_nn|f32 → bf16, now nvjet_a"});
}

TEST(Diff, OtherSizesAreOtherWorkExceptByClass) {
  const Digest before = products({500, 500});
  const Digest after = products({600, 600}, "bf16[128,32] bf16[32,16]");
  EXPECT_EQ(changes(before, after, "params,verdict"),
            (Rows{"m=128,n=16,k=32|new", "m=64,n=16,k=32|vanished"}));
  EXPECT_EQ(changes(before, after, "op_class,verdict", DiffView::op_class), Rows{"mm|slower"});
  EXPECT_TRUE(Diff(before, after, DiffView::op).notes().back().starts_with("Most of the work has no match"));
}

TEST(Diff, ARunWithoutShapesIsMatchedWithoutThem) {
  EXPECT_EQ(changes(products({500, 500}), products({600, 600}, ""), "op_class,params,verdict"),
            Rows{"mm||slower"});
}

TEST(Diff, ByModuleFindsTheLayerThatChanged) {
  const auto layers = [](Scene& s, Nanoseconds time) {
    s.span(Span::Kind::module, "Net.a", [&] { s.run("aten::mm", product, "k", 500 * us); });
    s.span(Span::Kind::module, "Net.b", [&] { s.run("aten::mm", product, "k", time); });
  };
  EXPECT_EQ(changes(run({500}, layers), run({700}, layers), "module,change", DiffView::module),
            Rows{"Net.b|0.4"});
}

TEST(Diff, NamesThePartOfTheStepThatChangedMost) {
  const auto loading = [](Scene& s, Nanoseconds time) {
    s.range("next_batch", [&] { s.pause(time); });
    s.launch("k", 100 * us);
    s.wait();
  };
  EXPECT_EQ(Diff(run({1000, 1000}, loading), run({3000, 3000}, loading), DiffView::op).notes().back(),
            "The step changed most in waiting for data, from 1.00 ms to 3.00 ms.");
}

TEST(Gate, CatchesASlowerHostAndKernelsThatASlowHostHides) {
  const auto host = [](Scene& s, Nanoseconds time) { s.launch("k"), s.pause(time); };
  EXPECT_TRUE(Diff(run({900, 900}, host), run({1000, 1000}, host), DiffView::op)
                  .regression_above(0.05)
                  ->starts_with("a step"));
  const auto hidden = [](Scene& s, Nanoseconds time) { s.launch("k", time), s.pause(5000 * us); };
  EXPECT_TRUE(Diff(run({900, 900}, hidden), run({1000, 1000}, hidden), DiffView::op)
                  .regression_above(0.05)
                  ->starts_with("GPU time"));
}

TEST(Gate, CatchesKernelsThatWaitingForOtherRanksWouldDrown) {
  const auto step = [](Scene& s, Nanoseconds time) {
    s.launch("k", time);
    s.launch("ncclDevKernel_AllReduce", std::ssize(s.trace().activities) * 500 * us);
  };
  const Diff diff(run({900, 900, 900}, step), run({1000, 1000, 1000}, step), DiffView::op);
  EXPECT_TRUE(diff.regression_above(0.05).value_or("").starts_with("GPU time without collectives"));
}

TEST(Gate, LetsGpuTimeRiseInAStepThatGetsFaster) {
  const auto trade = [](Scene& s, Nanoseconds time) { s.launch("k", time), s.pause(9000 * us - 5 * time); };
  EXPECT_FALSE(Diff(run({900, 900}, trade), run({1000, 1000}, trade), DiffView::op).regression_above(0.05));
}

}  // namespace
}  // namespace kprof
