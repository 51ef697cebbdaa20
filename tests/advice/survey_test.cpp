#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/units.h"
#include "tests/advice/program.h"

namespace kprof::advice {
namespace {

/// Something for a rule to find. `n` is from 1 to 9, and varies its size.
using Fault = void (*)(Program& p, int n);

void attend(Program& p, int n) {
  const std::string scores = fmt::format("bf16[{0},{1},{1}]", 10 * n, 1000 + n % 3);
  const std::string values = fmt::format("bf16[{},{},64]", 10 * n, 1000 + n % 3);
  p.run("aten::bmm", fmt::format("{} bf16[{},64,{}]", values, 10 * n, 1000 + n % 3), "nvjet_tst", 300 * us);
  p.run("aten::neg", scores, "k", 400 * us);
  p.run("aten::_softmax", scores + " -1 0", "k", 500 * us);
  p.run("aten::bmm", fmt::format("{} {}", scores, values), "nvjet_tst", 300 * us);
}

void update(Program& p, int n) {
  for (int i = 0; i < 3 * n; ++i)
    p.pause(400 * us), p.run(i % 2 ? "aten::add_" : "aten::mul_", "", "k", 90 * us);
}

void convert(Program& p, int n) {
  constexpr std::array ops{"aten::conv1d", "aten::conv2d", "aten::cudnn_convolution"};
  p.op(ops[n % 3], "", [&] {
    p.launch("cudnn::nchwToNhwcKernel", 200 * us * n);
    p.launch("volta_scudnn_128x64_relu_interior_nn_v1", 300 * us);
  });
}

void all_reduce(Program& p, int n) {
  p.op(n % 2 ? "torch::autograd::AccumulateGrad" : "forward", "", [&] {
    p.run("c10d::allreduce_", fmt::format("f32[{}]", 1'000'000 * (1 + n % 2)), "ncclDevKernel_AllReduce_Sum",
          300 * us * n);
  });
}

constexpr auto faults = std::to_array<Fault>({
    attend,
    convert,
    all_reduce,
    [](Program& p, int n) { p.range("Optimizer.step#Adam.step", [&p, n] { update(p, n); }); },
    [](Program& p, int n) { p.range("Optimizer.zero_grad#Adam.zero_grad", [&p, n] { update(p, n); }); },
    [](Program& p, int n) {
      p.run("aten::mm", fmt::format("bf16[800,800] bf16[800,{}]", 1001 + 2 * n), "nvjet_tst", ms);
    },
    [](Program& p, int n) {
      p.run("aten::mm", fmt::format("f32[{},1001] f32[1001,1001]", 100 * n),
            n < 8 ? "maxwell_sgemm_128x64_nn" : "ampere_sgemm_128x64_nn", ms);
      p.trace().activities.back().geometry.grid = {static_cast<std::uint32_t>(n), 1, 1};
      p.launch("my_scan", 300 * us * n).geometry.grid = {static_cast<std::uint32_t>(10 - n), 1, 1};
    },
    [](Program& p, int n) { p.streaming("aten::exp"), p.streaming(n % 2 ? "aten::neg" : "aten::sqrt"); },
    [](Program& p, int n) {
      for (int i = 0; i < n; ++i)
        p.copy(n % 2 ? "Memcpy HtoD (Pageable -> Device)" : "Memcpy DtoH (Device -> Pinned)"),
            p.pause(500 * us);
    },
    [](Program& p, int n) { p.tiny_kernels(50 * us * n); },
    [](Program& p, int n) {
      p.wait(n % 2 ? "cudaDeviceSynchronize" : "cudaMemcpy"), p.tiny_kernels(40 * us);
    },
    [](Program& p, int n) { p.op(n % 2 ? "aten::cat" : "decode", "", [&p, n] { p.pause(n * ms); }); },
    [](Program& p, int n) {
      p.range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", [&p, n] { p.pause(n * ms); });
    },
    [](Program& p, int n) { p.range(n < 3 ? "FSDP::pre_forward" : "DistributedDataParallel.forward", {}); },
});

void run_fault(Program& p, std::mt19937& random) {
  const Fault fault = faults[random() % faults.size()];
  const int n = 1 + static_cast<int>(random() % 9);
  p.span(Span::Kind::module, fmt::format("Net.blocks.{}", n % 4), [&] { fault(p, n); });
}

/// Steps differ in their healthy work, so a claim that is worth telling in one is too slight in another.
void run_random_steps(Program& p, unsigned seed, int steps) {
  std::mt19937 random(seed);
  if (seed % 4 == 0) p.trace().devices.front() = {.name = "Unlisted GPU"};
  for (int step = 0; step < steps; ++step) {
    p.step(step, [&] {
      p.launch("k", ms * static_cast<Nanoseconds>(1 + random() % (seed % 3 ? 40 : 4)));
      p.wait();
      for (auto left = random() % 12; left > 0; --left) run_fault(p, random);
    });
  }
}

TEST(Survey, OfAnySplitOfTheWindowsGivesTheFindingsOfTheWhole) {
  std::set<std::string> rules;
  int wrong_guesses = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Program p;
    run_random_steps(p, seed, 5);
    const std::vector<Finding> whole = p.advice();
    for (const Finding& finding : whole) rules.insert(finding.rule);

    std::mt19937 random(seed);
    const std::size_t windows = p.analysis().windows.size();
    std::vector<Part> parts(3, {&p.analysis(), ByWindow<bool>(windows, false)});
    for (std::size_t i = 0; i < windows; ++i) parts[random() % parts.size()].windows.at(i) = true;
    ASSERT_EQ(advise_in_parts(parts), whole) << "seed " << seed;

    Survey guessed;
    for (const Part& part : parts) guessed.merge({*part.analysis, part.windows});
    wrong_guesses += guessed.agrees_with(guessed.choices()) ? 0 : 1;
  }
  EXPECT_EQ(rules.size(), 15U) << "every rule should have fired: " << testing::PrintToString(rules);
  EXPECT_GT(wrong_guesses, 0);
}

TEST(Survey, OutlastsItsAnalysisAndItsStringIds) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Program whole;
    run_random_steps(whole, seed, 3);
    const std::size_t windows = whole.analysis().windows.size();
    const Choices choices = Survey(whole.analysis(), ByWindow<bool>(windows, true)).choices();
    Survey merged;
    for (std::size_t i = 0; i < windows; ++i) {
      Program p;
      for (std::size_t unused = 0; unused < i; ++unused) p.trace().strings.intern(std::to_string(unused));
      run_random_steps(p, seed, 3);
      ByWindow<bool> own(windows);
      own.at(i) = true;
      merged.merge({p.analysis(), own, &choices});
    }
    EXPECT_EQ(merged.findings(), whole.advice()) << "seed " << seed;
  }
}

/// A step of `fault`, and a step in which all else is so long that the fault is not worth telling.
std::pair<Survey, Survey> first_step_and_both(void (*fault)(Program&)) {
  Program p;
  p.step(1, [&] { fault(p), p.wait(); });
  p.step(2, [&] { p.launch("k", 900 * ms), p.wait(); });
  ByWindow<bool> first(p.analysis().windows.size());
  first.at(0) = true;
  return {Survey(p.analysis(), first), Survey(p.analysis(), ByWindow<bool>(first.size(), true))};
}

TEST(Survey, DisagreesIfAWrongGuessKeptLaunchesFromALaterRule) {
  const auto [first, both] = first_step_and_both([](Program& p) { attend(p, 3); });
  EXPECT_EQ(first.findings().at(0).rule, "unfused_attention");
  EXPECT_FALSE(first.agrees_with(both.choices()));
  EXPECT_TRUE(first.agrees_with(first.choices()));
}

TEST(Survey, AgreesDespiteAWrongGuessThatNoLaterRuleMinds) {
  const auto [first, both] = first_step_and_both([](Program& p) { all_reduce(p, 3); });
  EXPECT_NE(first.choices(), both.choices());
  EXPECT_TRUE(first.agrees_with(both.choices()));
}

TEST(Survey, WithoutWindowsBringsOnlyTheSetup) {
  Program start;
  start.run("vllm::unified_attention", "");
  Survey survey(start.analysis(), ByWindow<bool>(start.analysis().windows.size(), false));
  EXPECT_TRUE(survey.findings().empty());
  EXPECT_TRUE(survey.agrees_with({"any"}));

  Program rest;
  rest.step(1, [&] { rest.tiny_kernels(100 * us); });
  survey.merge({rest.analysis(), ByWindow<bool>(rest.analysis().windows.size(), true)});
  EXPECT_HAS(survey.findings().at(0).change, "Have the engine capture");
}

TEST(Survey, CountsABackwardPassWhoseForwardPassIsInAnotherStep) {
  Program p;
  p.step(1, [&] { p.attention(1000), p.wait(); });
  p.step(2, [&] {
    p.op("SoftmaxBackward0", "", [&] { p.run("aten::_softmax_backward_data", "", "k", 700 * us); }).sequence =
        2;
    p.wait();
  });
  EXPECT_EQ((p.advice().at(0).stake + us / 2) / us, 2200 - 26);
}

TEST(Survey, ShowsTheMedianKernelAsIfItHadKeptEveryDuration) {
  for (const Nanoseconds middle : {999, 1005, 9994, 9995, 9996, 12'349, 12'350, 12'351, 12'450, 99'951}) {
    Program p;
    p.step(1, [&] {
      for (const Nanoseconds duration : {middle, Nanoseconds{500}, middle, 150 * us})
        p.pause(400 * us), p.run("aten::index", "", "k", duration);
    });
    EXPECT_HAS(p.advice().at(0).evidence, "median kernel of " + human_duration(middle));
  }
}

}  // namespace
}  // namespace kprof::advice
