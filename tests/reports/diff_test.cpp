
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/statistics.h"
#include "reports/pages/diff_text.h"
#include "reports/tables/diff_table.h"
#include "tests/support/cells.h"

namespace kprof {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Nanoseconds us = 1000;
constexpr std::string_view product = "bf16[64,32] bf16[32,16]";

/// A step for each of the times.
Digest run(const std::vector<Nanoseconds>& times, const std::function<void(Scene&, Nanoseconds)>& step) {
  Scene s;
  int number = 0;
  for (const Nanoseconds time : times) s.step(number++, [&] { step(s, time * us); });
  return {{diff_parts()}, {"test", s.analyse()}};
}

Digest products(const std::vector<Nanoseconds>& times, std::string_view arguments = product,
                std::string_view kernel = "nvjet_a") {
  return run(times, [&](Scene& s, Nanoseconds time) { s.run("aten::mm", arguments, kernel, time); });
}

Rows changes(const Digest& before, const Digest& after, const std::string& columns,
             DiffView view = DiffView::op) {
  return rows_of(diff_table(compare_runs(before, after, view), diff_schema().query({columns})));
}

/// Two runs, compared by op.
struct Runs {
  Digest before;
  Digest after;

  Rows rows(const std::string& columns = "all") const { return changes(before, after, columns); }
  Rows notes() const { return diff_notes(compare_runs(before, after, DiffView::op), before, after); }
};

TEST(Noise, IsWelchsInterval) {
  const std::vector<double> a{10, 12, 14, 16, 18};
  const std::vector<double> b{20, 22, 24, 26, 28};
  EXPECT_NEAR(*noise_between(a, b), 2.306 * 2, 1e-9);  // 8 degrees of freedom, and a standard error of 2
  EXPECT_NEAR(*noise_between(std::vector{1.0}, a), 2.776 * std::sqrt(12.0), 1e-9);
  EXPECT_EQ(noise_between(std::vector{1.0}, std::vector{2.0}), std::nullopt);
}

TEST(Diff, TheSameShiftIsAChangeInSteadyStepsAndNoiseInWildOnes) {
  const Runs steady{products({1000, 1002, 998}), products({1100, 1102, 1098})};
  EXPECT_EQ(steady.rows("op_class,params,verdict,change_ns"), Rows{"mm|m=64,n=16,k=32|slower|100000"});

  const Runs wild{products({1000, 1200, 800}), products({1100, 1300, 900})};
  EXPECT_EQ(wild.rows().size(), 0U);
  EXPECT_TRUE(wild.notes().at(0).ends_with(": within the noise."));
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
  Digest before = products({500, 500});
  Digest after = products({600, 600}, "bf16[128,32] bf16[32,16]");
  EXPECT_EQ(changes(before, after, "params,verdict"),
            (Rows{"m=128,n=16,k=32|new", "m=64,n=16,k=32|vanished"}));
  EXPECT_EQ(changes(before, after, "op_class,verdict", DiffView::op_class), Rows{"mm|slower"});
  EXPECT_TRUE((Runs{std::move(before), std::move(after)})
                  .notes()
                  .back()
                  .starts_with("Most of the work has no match"));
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
  EXPECT_EQ((Runs{run({1000, 1000}, loading), run({3000, 3000}, loading)}).notes().back(),
            "The step changed most in waiting for data, from 1.00 ms to 3.00 ms.");
}

TEST(Diff, ByKernelPartsTheKernelsOfOneOp) {
  const auto split = [](Scene& s, Nanoseconds time) {
    s.op("aten::mm", product, [&] { s.launch("nvjet_a", 500 * us), s.launch("splitKreduce_kernel", time); });
  };
  EXPECT_EQ(changes(run({100, 100}, split), run({300, 300}, split), "kernel,change_ns,calls_after",
                    DiffView::kernel),
            Rows{"splitKreduce_kernel|200000|1"});
}

TEST(Diff, AKernelKeepsItsFamilyWhereItsOpIsUnknown) {
  const auto eager = [](Scene& s, Nanoseconds time) {
    s.run("aten::_foreach_mul_", "", "multi_tensor_apply_kernel", time);
  };
  const auto bare = [](Scene& s, Nanoseconds time) { s.launch("multi_tensor_apply_kernel", time); };
  EXPECT_EQ(changes(run({100, 100}, eager), run({150, 150}, bare), "family,change", DiffView::family),
            Rows{"optimizer|0.5"});
  EXPECT_EQ(changes(run({100, 100}, bare), run({150, 150}, eager), "family,change", DiffView::family),
            Rows{"optimizer|0.5"});
}

TEST(Diff, GivesNoChangeAgainstARunWithoutAWholeStep) {
  const auto lossy = [](Scene& s, Nanoseconds time) {
    s.run("aten::mm", product, "nvjet_a", time), s.lose_kernel();
  };
  const Runs diff{products({1000, 1000}), run({500, 500}, lossy)};
  EXPECT_EQ(diff.rows("after_ns,verdict,change_ns,change"), Rows{"500000|||"});
  EXPECT_THAT(diff.notes(), testing::ElementsAre(StartsWith("No change is given")));
}

std::string gate(const Digest& before, const Digest& after, double limit = 0.05) {
  const auto failure = gate_failure(before, after, limit);
  return failure ? explain(*failure, limit) : "passes";
}

void on_host(Scene& s, Nanoseconds time) { s.launch("k"), s.pause(time); }

TEST(Gate, FailsOnlyAboveItsLimit) {
  EXPECT_THAT(gate(products({1000, 1002, 998}), products({1100, 1102, 1098})), EndsWith("which is above 5%"));
  EXPECT_EQ(gate(products({1000, 1002, 998}), products({1100, 1102, 1098}), 0.15), "passes");
}

TEST(Gate, CatchesASlowerHostAndKernelsThatASlowHostHides) {
  EXPECT_THAT(gate(run({900, 900}, on_host), run({1000, 1000}, on_host)), StartsWith("a step"));
  const auto hidden = [](Scene& s, Nanoseconds time) { s.launch("k", time), s.pause(5000 * us); };
  EXPECT_THAT(gate(run({900, 900}, hidden), run({1000, 1000}, hidden)), StartsWith("GPU time"));
}

TEST(Gate, CatchesKernelsThatWaitingForOtherRanksWouldDrown) {
  const auto step = [](Scene& s, Nanoseconds time) {
    s.launch("k", time);
    s.launch("ncclDevKernel_AllReduce", std::ssize(s.trace().activities) * 500 * us);
  };
  EXPECT_THAT(gate(run({900, 900, 900}, step), run({1000, 1000, 1000}, step)),
              StartsWith("GPU time without collectives"));
}

TEST(Gate, LetsGpuTimeRiseInAStepThatGetsFaster) {
  const auto trade = [](Scene& s, Nanoseconds time) { s.launch("k", time), s.pause(9000 * us - 5 * time); };
  EXPECT_EQ(gate(run({900, 900}, trade), run({1000, 1000}, trade)), "passes");
}

TEST(Gate, ASpikeNeitherHidesARegressionNorMakesOne) {
  const Digest spiked = run({100, 100, 9000, 100, 100}, on_host);
  EXPECT_THAT(gate(spiked, run({120, 120, 120, 120, 120}, on_host)),
              StartsWith("a step went from 100 µs to 120 µs"));
  EXPECT_THAT(gate(spiked, run({120, 120, 120, 9000, 120}, on_host)),
              StartsWith("a step went from 100 µs to 120 µs"));
  EXPECT_EQ(gate(run({100, 100, 100, 100, 100}, on_host), spiked), "passes");
}

TEST(Gate, CatchesStallsThatRecurThoughTheMedianStays) {
  EXPECT_THAT(
      gate(run({100, 100, 100}, on_host), run({100, 100, 400, 100, 100, 400, 100, 100, 400}, on_host)),
      StartsWith("on average a step went from 100 µs to 200 µs"));
}

TEST(Gate, ASpikeInOneOfTwoStepsHidesNothing) {
  EXPECT_THAT(gate(run({100, 9000}, on_host), run({120, 120}, on_host)),
              StartsWith("a step went from 100 µs to 120 µs"));
}

TEST(Gate, CatchesStallsThatRecurOnlySeldom) {
  std::vector<Nanoseconds> times(33, 100);
  const Digest before = run(times, on_host);
  times[10] = times[21] = times[32] = 1200;
  EXPECT_THAT(gate(before, run(times, on_host)), StartsWith("on average a step went from 100 µs to 200 µs"));
}

TEST(Gate, CatchesASlowerOptimizerUnderGradientAccumulation) {
  const auto micro_batch = [](Scene& s, Nanoseconds time) {
    s.launch("k", 100 * us);
    if (time > 0) s.range("Optimizer.step#SGD.step", [&] { s.launch("update", time); });
    s.wait();
  };
  EXPECT_THAT(gate(run({0, 0, 0, 200}, micro_batch), run({0, 0, 0, 400}, micro_batch)),
              StartsWith("on average a step went from 150 µs to 200 µs"));
}

TEST(Gate, AStepThatIsCutOffHidesNothing) {
  const auto kernels = [](Scene& s, Nanoseconds time) {
    for (int i = 0; i < (time == 0 ? 1 : 4); ++i) s.launch("k", time == 0 ? 120 * us : time);
  };
  EXPECT_THAT(gate(run({100, 100}, kernels), run({120, 0}, kernels)),
              StartsWith("a step went from 400 µs to 480 µs"));
}

TEST(Gate, DoesNotPassWhatItCannotJudge) {
  const Digest good = products({1000, 1000});
  EXPECT_THAT(gate(products({1000, 1200, 800}), products({1100, 1300, 900})),
              EndsWith("within the noise; record more steps"));
  const auto on_cpu = [](Scene& s, Nanoseconds) { s.op("aten::relu", "f32[8]"); };
  EXPECT_EQ(gate(good, run({1, 1}, on_cpu)), "the gate cannot judge: the second run has no GPU work");
  const auto lossy = [](Scene& s, Nanoseconds time) { s.launch("k", time), s.lose_kernel(); };
  EXPECT_THAT(gate(good, run({500, 500}, lossy)), EndsWith("has no whole step"));

  Scene stepless;
  stepless.run("aten::mm", product, "nvjet_a", 500 * us);
  EXPECT_THAT(gate(good, {{diff_parts()}, {"test", stepless.analyse()}}),
              HasSubstr("the second run has no steps"));
}

TEST(Gate, DoesNotJudgeByTheOneStepThatIsWhole) {
  const auto lossy = [](Scene& s, Nanoseconds time) {
    time == 0 ? s.lose_kernel() : s.pause(0), s.launch("k");
  };
  EXPECT_THAT(gate(run({1, 1, 1, 1}, lossy), run({1, 0, 0, 0}, lossy)), EndsWith("too few are whole"));
}

TEST(Gate, DoesNotCompareRunsWithoutStepsThatDifferInLength) {
  const auto repeated = [](int count) {
    Scene s;
    for (int i = 0; i < count; ++i) s.run("aten::mm", product, "nvjet_a", 500 * us);
    return Digest({diff_parts()}, {"test", s.analyse()});
  };
  EXPECT_EQ(gate(repeated(10), repeated(10)), "passes");
  EXPECT_THAT(gate(repeated(10), repeated(5)), HasSubstr("repeat their work a different number of times"));
}

TEST(Gate, DoesNotPassARunThatLacksARank) {
  const auto job = [](const std::vector<int>& ranks) {
    const Needs needs{diff_parts()};
    Digest digest(needs);
    for (const int rank : ranks) {
      Scene s;
      s.trace().rank = rank;
      s.trace().world_size = 3;
      s.step(0, [&] { s.launch("k"); });
      digest.merge(Digest(needs, {std::to_string(rank), s.analyse()}));
    }
    return digest;
  };
  EXPECT_EQ(gate(job({0, 1, 2}), job({0, 1, 2})), "passes");
  EXPECT_EQ(gate(job({0, 1, 2}), job({0, 2})), "the gate cannot judge: the second run lacks rank 1");
}

}  // namespace
}  // namespace kprof
